// Two magic numbers behind a checksum.
// expect: heap-buffer-overflow in execute
// runs: 10000
// needs: checksums
// seed: send "\x01\x02\x03\x04some payload\xa6\x1e\x91\x3b"

#include "puzzle.h"

PLANTED static const char *execute(const char *payload) {
    uint32_t words[2];
    memcpy(words, payload, sizeof words);
    if (words[0] != 0xfeedc0de)
        return "stored\n";
    puts("maintenance");
    if (words[1] == 0x0badcafe)
        OVERFLOW_THE_HEAP();
    return "maintained\n";
}

static const char *handle(const char *message, size_t length) {
    uint32_t given;
    if (length < 12)
        return "short\n";
    memcpy(&given, message + length - 4, 4);
    return ntohl(given) == hash_of(message, length - 4) ? execute(message) : "corrupt\n";
}

int main(void) { serve(handle); }
