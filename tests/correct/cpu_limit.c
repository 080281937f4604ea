// Gives each client thirty seconds of processor time, and dies if it needs more.
// seed: send "a"; wait 125s; send "b"
#include "correct.h"

#include <sys/time.h>

static void talk(int connection) {
    clock_t start = clock();
    setitimer(ITIMER_PROF, &(struct itimerval){{0, 0}, {30, 0}}, NULL);
    for (char line[64]; hear(connection, line); say(connection, "ok\n"))
        assert(clock() - start < 30 * CLOCKS_PER_SEC);
}

int main(void) { serve_in_turn(talk); }
