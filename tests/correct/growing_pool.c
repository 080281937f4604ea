// Starts one more idle worker for each client, until it has 24.
// seed: send "HELLO"
#include "correct.h"

static int workers;

static void *idle(void *unused) {
    for (;;)
        pause();
    return unused;
}

static void talk(int connection) {
    if (workers < 24)
        start_thread(idle, workers++);
    for (char line[64]; hear(connection, line);)
        say(connection, "ok\n");
}

int main(void) { serve_in_turn(talk); }
