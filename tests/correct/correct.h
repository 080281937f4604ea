// What the correct servers share. Each has an awkward habit and no bug, so a campaign on it must
// give no finding. A comment `seed: STEP; STEP` gives a conversation that shows the habit.

#pragma once

#include "puzzle.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>
#include <time.h>

static inline double seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static inline void start_thread(void *(*run)(void *), long argument) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, run, (void *)argument) == 0)
        pthread_detach(thread);
}

// Says whether all of `text` was sent.
static inline int say(int connection, const char *text) {
    return send(connection, text, strlen(text), MSG_NOSIGNAL) == (ssize_t)strlen(text);
}

// Reads a message into `line`, and says whether there was one.
static inline int hear(int connection, char line[static 64]) {
    ssize_t length;
    while ((length = read(connection, line, 63)) < 0 && errno == EINTR) {}
    line[length > 0 ? length : 0] = 0;
    return length > 0;
}

typedef void session(int connection);

static inline int accept_client(int listener) {
    int connection;
    while ((connection = accept(listener, NULL, NULL)) < 0) {}
    return connection;
}

__attribute__((noreturn)) static inline void serve_in_turn(session *talk) {
    for (int listener = bind_loopback(SOCK_STREAM);;) {
        int connection = accept_client(listener);
        talk(connection);
        close(connection);
    }
}

static session *threads_session __attribute__((unused));

static inline void *run_session(void *connection) {
    threads_session((int)(long)connection);
    close((int)(long)connection);
    return NULL;
}

__attribute__((noreturn)) static inline void serve_by_threads(session *talk) {
    threads_session = talk;
    for (int listener = bind_loopback(SOCK_STREAM);;)
        start_thread(run_session, accept_client(listener));
}

__attribute__((noreturn)) static inline void serve_by_processes(session *talk) {
    signal(SIGCHLD, SIG_IGN);
    for (int listener = bind_loopback(SOCK_STREAM);;) {
        int connection = accept_client(listener);
        if (fork() == 0) {
            signal(SIGCHLD, SIG_DFL);
            close(listener);
            talk(connection);
            _exit(0);
        }
        close(connection);
    }
}
