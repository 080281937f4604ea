// An order that takes three reads is measured by the last two alone.
// expect: heap-buffer-overflow in handle
// runs: 5000
// needs: segments
// seed: send "7 crates of lemons for dock 12, paid by the agent;"

#include "puzzle.h"

static char pending[4096];
static size_t size, previous;

PLANTED static const char *handle(const char *message, size_t length) {
    if (length > sizeof pending - size)
        size = 0;
    memcpy(pending + size, message, length);
    size += length;
    if (message[length - 1] != ';') {
        previous = length;
        return "";
    }
    if (hash_of(pending, size) == 0x37719ade) {
        volatile char *order = malloc(previous + length);
        order[size - 1] = 0;
        free((void *)order);
    }
    size = previous = 0;
    return "noted\n";
}

int main(void) { serve(handle); }
