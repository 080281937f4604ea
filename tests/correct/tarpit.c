// Makes a client wait ten minutes after a wrong password, while another thread keeps busy.
// seed: send "PASS wrong"; send "PING"
#include "correct.h"

static void *do_chores(void *unused) {
    for (;;)
        usleep(200000);
    return unused;
}

static void talk(int connection) {
    for (char line[64]; hear(connection, line); say(connection, "no\n"))
        if (starts_with(line, "PASS"))
            sleep(600);
}

int main(void) {
    start_thread(do_chores, 0);
    serve_in_turn(talk);
}
