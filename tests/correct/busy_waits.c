// Waits by spinning: on the clock, on a flag that a sleeping thread sets, and with sched_yield.
// seed: send "CLOCK"; send "FLAG"; send "YIELD"
#include "correct.h"

#include <sched.h>

static volatile int is_ready;

static void *get_ready(void *unused) {
    sleep(2);
    is_ready = 1;
    return unused;
}

static void talk(int connection) {
    for (char line[64]; hear(connection, line); say(connection, "ok\n")) {
        if (starts_with(line, "CLOCK")) {
            for (double end = seconds() + 0.5; seconds() < end;) {}
        } else if (starts_with(line, "FLAG") || starts_with(line, "YIELD")) {
            is_ready = 0;
            start_thread(get_ready, 0);
            while (!is_ready)
                if (line[0] == 'Y')
                    sched_yield();
        }
    }
}

int main(void) { serve_in_turn(talk); }
