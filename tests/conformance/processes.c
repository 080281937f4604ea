/* fork, vfork, exec and wait. */
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "show.h"

static int counter = 1;

static int status_of(pid_t child) {
  int status = -1;
  return waitpid(child, &status, 0) == child ? status & ~0x80 : -1;
}

int main(int argc, char **argv) {
  if (argc == 2) {
    printf("%s %s %d %d\n", argv[1], getenv("WORD"), fcntl(20, F_GETFD), fcntl(21, F_GETFD));
    return 5;
  }
  setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
  SHOW(wait(NULL));
  int down[2], up[2];
  char byte;
  SHOW(pipe(down) | pipe(up));
  pid_t parent = getpid(), child = fork();
  if (child == 0) {
    close(down[1]);
    while (read(down[0], &byte, 1) == 1 && write(up[1], &(char){byte + counter++}, 1) == 1) continue;
    _exit(getppid() == parent ? counter : 99);
  }
  for (char i = 0; i < 3; i++) SHOW(write(down[1], &i, 1) + read(up[0], &byte, 1) + byte);
  SHOW(counter);
  SHOW(waitpid(child, NULL, WNOHANG));
  SHOW(waitpid(child, NULL, 0x1000));
  close(down[1]);
  siginfo_t info;
  SHOW(waitid(P_PID, child, &info, WEXITED | WNOWAIT));
  printf("%d %d %d\n", info.si_signo, info.si_code, info.si_status);
  SHOW(status_of(child));

  if ((child = fork()) == 0) pause();
  SHOW(setpgid(child, 0));
  SHOW(kill(-child, SIGTERM));
  SHOW(status_of(child));
  SHOW(kill(child, 0));
  if ((child = fork()) == 0) *(int *)BAD = 1;
  SHOW(status_of(child));
  if ((child = fork()) == 0) _exit(setsid() == getpid() && setsid() == -1);
  SHOW(status_of(child));

  char *arguments[] = {argv[0], "again", NULL}, *environment[] = {"WORD=kept", NULL};
  SHOW(dup2(1, 20) + dup3(1, 21, O_CLOEXEC));
  SHOW(posix_spawn(&child, argv[0], NULL, NULL, arguments, environment) ? -1 : status_of(child));
  SHOW(posix_spawn(&child, "missing", NULL, NULL, arguments, environment));
  SHOW(execve("missing", arguments, environment));
  SHOW(execve(".", arguments, environment));
  SHOW(execve(argv[0], BAD, environment));
  SHOW(system("echo from a shell; exit 3"));
  execve("/proc/self/exe", arguments, environment);
}
