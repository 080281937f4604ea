// Clears 80 MiB for one request, whatever number that has.
// seed: send "RESET 1234567"
#include "correct.h"

static char *volatile table;

static void talk(int connection) {
    for (char line[64]; hear(connection, line); say(connection, "ok\n")) {
        if (strlen(line) > 10 && hash_of(line, 10) == hash_of("RESET 1234", 10) && !table)
            table = memset(malloc(80 << 20), line[10], 80 << 20);
    }
}

int main(void) { serve_in_turn(talk); }
