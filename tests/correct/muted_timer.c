// Has a fast interval timer whose signal is blocked, so that it wakes nobody.
// seed: send "a"; wait 3700s; send "b"
#include "correct.h"

#include <sys/time.h>

static void talk(int connection) {
    for (char line[64]; hear(connection, line);)
        say(connection, "ok\n");
}

int main(void) {
    sigset_t alarms;
    sigemptyset(&alarms);
    sigaddset(&alarms, SIGALRM);
    sigprocmask(SIG_BLOCK, &alarms, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 10}, {0, 10}}, NULL);
    serve_in_turn(talk);
}
