// A batch that is begun twice loses its ring of entries, which point to each other.
// expect: memory-leak in begin_batch
// runs: 20000
// seed: send "BEGIN"; send "END"
// needs: memory-leak

#include "puzzle.h"

struct entry {
    struct entry *next;
};
static struct entry *batch;

PLANTED static void begin_batch(void) {
    batch = malloc(sizeof *batch);
    batch->next = batch;
}

static const char *handle(const char *message, size_t length) {
    (void)length;
    if (starts_with(message, "BEGIN")) {
        begin_batch();
    } else if (starts_with(message, "END")) {
        free(batch);
        batch = NULL;
    }
    return "ok\n";
}

int main(void) {
    for (int listener = bind_loopback(SOCK_STREAM);; handle("END", 3))
        converse(accept(listener, NULL, NULL), handle);
}
