// A magic number under a key that neither repeats nor is in the message.
// expect: heap-buffer-overflow in execute
// runs: 5000
// needs: encodings
// seed: send "\x11\xd8\x2d\x67\x7d\x85\xd5\x56"

#include "puzzle.h"

PLANTED static const char *execute(uint32_t request) {
    if (request == 0xc0ffee42)
        OVERFLOW_THE_HEAP();
    return "unknown\n";
}

static const char *handle(const char *message, size_t length) {
    uint32_t words[2];
    uint16_t key = 0x2545;
    if (length < sizeof words)
        return "short\n";
    for (size_t i = 0; i < sizeof words; i++) {
        key = key * 25173 + 13849;
        ((char *)words)[i] = message[i] ^ key >> 8;
    }
    return execute(ntohl(words[0]));
}

int main(void) { serve(handle); }
