// A thread keeps a pipe full of tokens, and so is nearly always blocked on it.
// seed: send "TOKEN"; send 1 "TOKEN"; send "TOKEN"; close
#include "correct.h"

static int tokens[2];
static char token[4096];

static void *mint(void *unused) {
    while (write(tokens[1], token, sizeof token) > 0) {}
    return unused;
}

static void talk(int connection) {
    char taken[sizeof token];
    for (char line[64]; hear(connection, line); say(connection, "ok\n"))
        if (starts_with(line, "TOKEN") && read(tokens[0], taken, sizeof taken) < 0)
            return;
}

int main(void) {
    if (pipe(tokens) != 0)
        return 1;
    start_thread(mint, 0);
    serve_in_turn(talk);
}
