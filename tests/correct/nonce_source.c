// Stirs a buffer that it never cleared into its nonces, and sends a structure whose padding it has cleared.
// seed: send "NONCE"; send "STATS"
#include "correct.h"

static void talk(int connection) {
    for (char line[64]; hear(connection, line);) {
        struct {
            char kind;
            uint64_t value;
        } reply;
        char *volatile pool = malloc(32);
        memset(&reply, 0, sizeof reply);
        reply.kind = line[0];
        reply.value = starts_with(line, "NONCE") ? hash_of(pool, 32) * 0x9e3779b97f4a7c15 : 7;
        send(connection, &reply, sizeof reply, MSG_NOSIGNAL);
        free(pool);
    }
}

int main(void) { serve_in_turn(talk); }
