// A server with a quick periodic timer, which sleeps in several ways. Its argument names how it
// waits for input: select, poll, epoll, or signals for `select` beside an interval timer.
#define _GNU_SOURCE
#include "puzzle.h"

#include <poll.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/time.h>
#include <time.h>

enum { TICK_MILLISECONDS = 1, LISTENER = 0, CLIENTS = 4 };

static const char *style;
static int sockets[1 + CLIENTS], count;

// A native replay traces the target, and the test of replay.py sets a variable.
static int is_emulated(void) {
    char line[256];
    int tracer = 0;
    FILE *status = fopen("/proc/self/status", "r");
    while (status && fgets(line, sizeof line, status))
        sscanf(line, "TracerPid: %d", &tracer);
    if (status)
        fclose(status);
    return !tracer && !getenv("IS_REAL");
}

static void sleep_if_emulated(unsigned seconds) {
    while (is_emulated() && (seconds = sleep(seconds)))
        continue;
}

static void tick(int signal) { (void)signal; }

// Gives the index of a socket with input, or -1 after a tick.
static int next_ready(void) {
    if (!strcmp(style, "poll")) {
        struct pollfd all[1 + CLIENTS];
        for (int i = 0; i < count; i++)
            all[i] = (struct pollfd){sockets[i], POLLIN, 0};
        for (int i = poll(all, (nfds_t)count, TICK_MILLISECONDS) > 0 ? 0 : count; i < count; i++)
            if (all[i].revents)
                return i;
    } else if (!strcmp(style, "epoll")) {
        int set = epoll_create1(0);
        struct epoll_event event;
        for (int i = 0; i < count; i++)
            epoll_ctl(set, EPOLL_CTL_ADD, sockets[i], &(struct epoll_event){EPOLLIN, {.fd = i}});
        int ready = epoll_wait(set, &event, 1, TICK_MILLISECONDS);
        close(set);
        return ready > 0 ? event.data.fd : -1;
    } else {
        fd_set set;
        FD_ZERO(&set);
        for (int i = 0; i < count; i++)
            FD_SET(sockets[i], &set);
        struct timeval time = {0, TICK_MILLISECONDS * 1000};
        int ready = select(64, &set, NULL, NULL, strcmp(style, "signals") ? &time : NULL);
        for (int i = ready > 0 ? 0 : count; i < count; i++)
            if (FD_ISSET(sockets[i], &set))
                return i;
    }
    return -1;
}

PLANTED static void handle(int client, const char *message) {
    static int is_rested;
    if (!strcmp(message, "DOZE"))
        sleep_if_emulated(19), is_rested++;
    if (!strcmp(message, "ASK"))
        sleep_if_emulated(19), is_rested++, dprintf(client, "answer\n");
    if (!strcmp(message, "NAP"))
        for (struct timespec left = {0, 400000000}; nanosleep(&left, &left) || !++is_rested;)
            continue;
    if (!strcmp(message, "GO") && is_rested >= 3)
        OVERFLOW_THE_HEAP();
}

int main(int words, char **word) {
    style = words > 1 ? word[1] : "select";
    sleep_if_emulated(100);
    sockets[count++] = bind_loopback(SOCK_STREAM);
    if (!strcmp(style, "signals")) {
        struct timeval period = {0, TICK_MILLISECONDS * 1000};
        signal(SIGALRM, tick);
        setitimer(ITIMER_REAL, &(struct itimerval){period, period}, NULL);
    }
    for (;;) {
        char message[16] = "";
        int ready = next_ready();
        if (ready == LISTENER && count <= CLIENTS)
            sockets[count++] = accept(sockets[LISTENER], NULL, NULL);
        else if (ready > 0 && read(sockets[ready], message, sizeof message - 1) > 0)
            handle(sockets[ready], message);
        else if (ready > 0)
            close(sockets[ready]), sockets[ready] = sockets[--count];
    }
}
