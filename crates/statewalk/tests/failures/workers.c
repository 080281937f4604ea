// A master that gives each worker one variable and nothing else: its argument, or ROLE=worker.
#include "puzzle.h"

#include <fcntl.h>
#include <limits.h>

extern char **environ;

PLANTED static const char *work(const char *message, size_t length) {
    static char reply[4096];
    if (starts_with(message, "overflow"))
        OVERFLOW_THE_HEAP();
    if (starts_with(message, "uninitialized")) {
        char *volatile block = malloc(length);
        if (block[1])
            puts("set");
    }
    volatile int largest = INT_MAX;
    if (starts_with(message, "signed"))
        printf("%d\n", largest + (int)length);
    int count = 0;
    while (environ[count])
        count++;
    long bytes = read(open("/proc/self/environ", O_RDONLY), reply, sizeof reply);
    sprintf(reply, "%d variable, %ld bytes\n", count, bytes);
    return reply;
}

int main(int argc, char **argv) {
    if (strcmp(argv[0], "worker") == 0) {
        converse(STDIN_FILENO, work);
        _exit(0);
    }
    char *arguments[] = {"worker", NULL}, *environment[] = {argc > 1 ? argv[1] : "ROLE=worker", NULL};
    for (int listener = bind_loopback(SOCK_STREAM);;) {
        int connection = accept(listener, NULL, NULL);
        if (fork() == 0) {
            dup2(connection, STDIN_FILENO);
            execve(argv[0], arguments, environment);
            _exit(1);
        }
        close(connection);
    }
}
