// An order that takes two reads is measured by the second alone.
// expect: heap-buffer-overflow in handle
// runs: 5000
// needs: segments
// seed: send "7 crates of lemons for dock 12, paid by the agent;"

#include "puzzle.h"

static char pending[4096];
static size_t size;

PLANTED static const char *handle(const char *message, size_t length) {
    if (length > sizeof pending - size)
        size = 0;
    memcpy(pending + size, message, length);
    size += length;
    if (message[length - 1] != ';')
        return "";
    if (hash_of(pending, size) == 0x37719ade) {
        volatile char *order = malloc(length);
        order[size - 1] = 0;
        free((void *)order);
    }
    size = 0;
    return "noted\n";
}

int main(void) { serve(handle); }
