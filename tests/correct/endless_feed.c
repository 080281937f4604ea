// Streams until its client leaves.
// seed: send "FEED"; close; open; send "PING"
#include "correct.h"

static void talk(int connection) {
    static char frame[8192];
    for (char line[64]; hear(connection, line); say(connection, "ok\n"))
        while (starts_with(line, "FEED") && send(connection, frame, sizeof frame, MSG_NOSIGNAL) > 0) {}
}

int main(void) { serve_in_turn(talk); }
