// Sleeps five minutes for each wrong byte of a message, and answers only then.
// seed: send "ok"; send "????????????????????"
#include "correct.h"

static void talk(int connection) {
    for (char line[64]; hear(connection, line); say(connection, "ok\n"))
        for (const char *at = line; *at; at++)
            if (*at == '?')
                sleep(300);
}

int main(void) { serve_in_turn(talk); }
