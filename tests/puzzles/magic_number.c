// Two numbers that only comparison feedback can guess.
// expect: heap-buffer-overflow in handle
// runs: 50000

#include "puzzle.h"

PLANTED static const char *handle(const char *message, size_t length) {
    uint32_t magic;
    uint64_t token;
    if (length < sizeof magic + sizeof token)
        return "short\n";
    memcpy(&magic, message, sizeof magic);
    if (ntohl(magic) != 0x8badf00d)
        return "bad magic\n";
    memcpy(&token, message + sizeof magic, sizeof token);
    if (token != 0x1f2e3d4c5b6a7988)
        return "bad token\n";
    OVERFLOW_THE_HEAP();
    return "ok\n";
}

int main(void) { serve(handle); }
