/* Helpers for the conformance programs that have several processes. */
#pragma once
#include "show.h"
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>

/* Runs statements in a child, and gives its id. */
#define CHILD(...) ({ fflush(stdout); pid_t forked_ = fork(); if (!forked_) { __VA_ARGS__; fflush(stdout); _exit(0); } forked_; })

/* The wait status, without the mark of a core dump. */
static inline int end_of(pid_t child) {
  int status;
  return waitpid(child, &status, 0) == child ? status & ~0x80 : -1;
}

/* Waits until a process sleeps in a call. */
static inline void until_asleep(pid_t process) {
  for (char path[32], state = 0; state != 'S'; usleep(1000)) {
    sprintf(path, "/proc/%d/stat", process);
    FILE *file = fopen(path, "r");
    if (!file || fscanf(file, "%*d %*s %c", &state) != 1 || state == 'Z') abort();
    fclose(file);
  }
}
