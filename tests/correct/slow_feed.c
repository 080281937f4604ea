// Sends an event each minute until its client leaves, and reads nothing meanwhile.
// seed: send "EVENTS"; wait 125s; close
#include "correct.h"

static void talk(int connection) {
    for (char line[64]; hear(connection, line); say(connection, "ok\n"))
        while (starts_with(line, "EVENTS") && say(connection, "tick\n"))
            sleep(60);
}

int main(void) { serve_in_turn(talk); }
