// Once 600 visits are in the log, it has an archive, which a request can name. No seed does that,
// and a young server does not even look for the name.
// expect: heap-buffer-overflow in show
// runs: 3000
// needs: repetition
// seed: send "VISIT"; send "SHOW current"

#include "puzzle.h"

enum { KEPT = 600, CAPACITY = 4096 };
static volatile uint32_t visits[CAPACITY];
static size_t count;
static int has_visited;

PLANTED static const char *show(const char *name) {
    if (count >= KEPT && starts_with(name, "archive"))
        OVERFLOW_THE_HEAP();
    return "shown\n";
}

static const char *handle(const char *message, size_t length) {
    if (starts_with(message, "VISIT") && !has_visited && count < CAPACITY) {
        has_visited = 1;
        visits[count++] = hash_of(message, length);
        return "welcome\n";
    }
    return starts_with(message, "SHOW ") ? show(message + 5) : "what?\n";
}

int main(void) {
    for (int listener = bind_loopback(SOCK_STREAM);; has_visited = 0)
        converse(accept(listener, NULL, NULL), handle);
}
