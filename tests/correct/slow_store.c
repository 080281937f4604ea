// Stores up to 1,500 items when it is told to, and compares all pairs of them on request.
// seed: send "PUSH a"; send "RANK"
#include "correct.h"

enum { CAPACITY = 1500 };
static char *items[CAPACITY];
static size_t count, ranked;
volatile size_t ordered;

static void talk(int connection) {
    for (char line[64]; hear(connection, line); say(connection, "ok\n")) {
        if (starts_with(line, "PUSH") && count < CAPACITY) {
            items[count++] = strdup(line);
        } else if (starts_with(line, "RANK") && ranked * 2 < count) {
            for (size_t a = 0; a < count; a++)
                for (size_t b = 0; b < count; b++)
                    ordered += strcmp(items[a], items[b]) < 0;
            ranked = count;
        }
    }
}

int main(void) { serve_in_turn(talk); }
