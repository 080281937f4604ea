// Allocates as much as a client announces, checks the result, and touches only its start.
// seed: send "SIZE 100"; send "SIZE 3000000000"; send "SIZE 9000000000000"
#include "correct.h"

static void talk(int connection) {
    for (char line[64]; hear(connection, line);) {
        size_t size = starts_with(line, "SIZE ") ? strtoull(line + 5, NULL, 10) : 1;
        volatile char *volatile buffer = size > 0 ? malloc(size) : NULL;
        if (buffer)
            buffer[0] = 1;
        say(connection, buffer ? "ok\n" : "too big\n");
        free((void *)buffer);
    }
}

int main(void) { serve_in_turn(talk); }
