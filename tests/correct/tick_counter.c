// Counts the signals of an interval timer, and checks that they keep up with the clock.
// seed: send "UPTIME"; wait 125s; send "UPTIME"
#include "correct.h"

#include <sys/time.h>

static volatile sig_atomic_t ticks;
static double started;

static void tick(int signal) { (void)signal, ticks++; }

static void talk(int connection) {
    for (char line[64]; hear(connection, line); say(connection, "ok\n"))
        assert(seconds() - started < ticks + 3);
}

int main(void) {
    started = seconds();
    signal(SIGALRM, tick);
    setitimer(ITIMER_REAL, &(struct itimerval){{1, 0}, {1, 0}}, NULL);
    serve_in_turn(talk);
}
