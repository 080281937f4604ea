// Three messages in order. Any other starts the session again.
// expect: heap-use-after-free in handle
// runs: 100000

#include "puzzle.h"

static enum { IDLE, OPENED, RELEASED } state;
static volatile char *session;

PLANTED static const char *handle(const char *message, size_t length) {
    (void)length;
    if (state == IDLE && starts_with(message, "OPEN")) {
        session = malloc(16);
        state = OPENED;
        return "opened\n";
    }
    if (state == OPENED && starts_with(message, "RELEASE")) {
        free((void *)session);
        state = RELEASED;
        return "released\n";
    }
    if (state == RELEASED && starts_with(message, "TOUCH")) {
        session[0] = 1;
        return "touched\n";
    }
    if (state == OPENED)
        free((void *)session);
    state = IDLE;
    return "out of order\n";
}

int main(void) { serve(handle); }
