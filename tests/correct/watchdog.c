// One thread beats twice a second, and another aborts after ten seconds without a beat.
// seed: send "PING"; wait 660s; send "PING"; together; wait 31s; send "PING"
#include "correct.h"

static _Atomic double last_beat;

static void *beat(void *unused) {
    for (;; usleep(500000))
        last_beat = seconds();
    return unused;
}

static void *watch(void *unused) {
    for (;; sleep(3))
        assert(seconds() - last_beat < 10);
    return unused;
}

static void talk(int connection) {
    for (char line[64]; hear(connection, line); say(connection, "ok\n"))
        if (starts_with(line, "NAP"))
            sleep(200);
}

int main(void) {
    last_beat = seconds();
    start_thread(watch, 0);
    start_thread(beat, 0);
    serve_in_turn(talk);
}
