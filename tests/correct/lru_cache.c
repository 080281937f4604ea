// Keeps its last 200 requests, and frees the oldest to make room.
// seed: send "GET a"; send "GET b"
#include "correct.h"

static char *cache[200];
static size_t next;

static void talk(int connection) {
    for (char line[64]; hear(connection, line); say(connection, "ok\n")) {
        free(cache[next]);
        cache[next] = strdup(line);
        next = (next + 1) % 200;
    }
}

int main(void) { serve_in_turn(talk); }
