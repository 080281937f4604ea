// Keeps its last 100 files open, and closes the oldest to make room.
// seed: send "OPEN"
#include "correct.h"

static int files[100], next;

static void talk(int connection) {
    for (char line[64]; hear(connection, line); say(connection, "ok\n")) {
        if (starts_with(line, "OPEN")) {
            if (files[next])
                close(files[next]);
            files[next] = open("/dev/null", O_RDONLY);
            next = (next + 1) % 100;
        }
    }
}

int main(void) { serve_in_turn(talk); }
