// One program holds both sides. The bug needs an edit in its first flight and one in its third.
// expect: heap-buffer-overflow in take_last
// runs: 40000

#include <statewalk.h>

#include "puzzle.h"

static const char *pass(const char *flight) {
    static char buffer[32];
    size_t length = strlen(flight);
    memcpy(buffer, flight, length);
    statewalk_flight(buffer, &length, sizeof buffer - 1);
    buffer[length] = 0;
    return buffer;
}

PLANTED static void take_last(const char *flight) {
    if (starts_with(flight, "ABORT"))
        OVERFLOW_THE_HEAP();
}

int main(void) {
    volatile int is_resumed = 0;
    if (starts_with(pass("HELLO there"), "RESUME"))
        is_resumed = 1;
    if (strcmp(pass("WELCOME"), "WELCOME") != 0)
        return 1;
    const char *last = pass("FINISHED");
    if (is_resumed)
        take_last(last);
    return 0;
}
