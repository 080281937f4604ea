// A job in the background is never waited for.
// expect: descriptor-leak in start_job
// runs: 5000
// needs: descriptor-leak
// natively: needs statewalk

#include "puzzle.h"

#include <sys/wait.h>

PLANTED static pid_t start_job(void) {
    pid_t child = fork();
    if (child == 0)
        _exit(0);
    return child;
}

static const char *handle(const char *message, size_t length) {
    (void)length;
    if (starts_with(message, "RUN")) {
        pid_t child = start_job();
        if (!starts_with(message, "RUN LATER"))
            waitpid(child, NULL, 0);
    }
    return "ok\n";
}

int main(void) { serve(handle); }
