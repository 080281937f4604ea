// Aborts if some tens of milliseconds of work take two seconds.
// seed: send "SUM"
#include "correct.h"

static void give_up(int signal) { (void)signal, abort(); }

static void talk(int connection) {
    for (char line[64]; hear(connection, line); say(connection, "ok\n")) {
        if (!starts_with(line, "SUM"))
            continue;
        alarm(2);
        for (volatile long term = 0; term < 15000000; term++) {}
        alarm(0);
    }
}

int main(void) {
    signal(SIGALRM, give_up);
    serve_in_turn(talk);
}
