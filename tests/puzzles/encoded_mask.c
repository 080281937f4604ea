// A longer command in a WebSocket frame, whose payload is masked with the key before it.
// expect: heap-buffer-overflow in execute
// runs: 8000
// needs: encodings
// seed: send "\x81\x84\x5b\xc2\x19\xe7\x2b\xab\x77\x80"

#include "puzzle.h"

PLANTED static const char *execute(const char *command) {
    if (strcmp(command, "ping") == 0)
        return "pong\n";
    if (strcmp(command, "drop every channel") == 0)
        OVERFLOW_THE_HEAP();
    return "unknown\n";
}

static const char *handle(const char *frame, size_t length) {
    char command[128] = "";
    if (length < 6 || (uint8_t)frame[0] != 0x81 || (uint8_t)frame[1] != (0x80 | (length - 6)))
        return "bad frame\n";
    for (size_t i = 0; i < length - 6 && i < sizeof command - 1; i++)
        command[i] = frame[6 + i] ^ frame[2 + i % 4];
    return execute(command);
}

int main(void) { serve(handle); }
