// Ten changes of state in order. The state is a pointer to the next handler, and the handlers have
// no edges of their own, as if they were in a library.
// expect: heap-buffer-overflow in handle
// runs: 60000
// needs: states

#include "puzzle.h"

typedef int stage(void);

#define STAGE(name, number)                                                                        \
    __attribute__((noinline, no_sanitize("coverage"))) static int name(void) { return number; }
STAGE(greet, 0)
STAGE(name, 1)
STAGE(prove, 2)
STAGE(choose, 3)
STAGE(lock, 4)
STAGE(begin, 5)
STAGE(store, 6)
STAGE(flush, 7)
STAGE(prepare, 8)
STAGE(commit, 9)
STAGE(release, 10)

static stage *const stages[] = {greet, name,  prove,   choose, lock,   begin,
                                store, flush, prepare, commit, release};
static struct session {
    stage *next;
} session = {greet};

PLANTED static const char *handle(const char *message, size_t length) {
    (void)length;
    static const char commands[] = "hnpslbwyrc";
    int at = session.next();
    if (at == 10)
        OVERFLOW_THE_HEAP();
    int next = (at + 1) * (message[0] == commands[at]);
    session.next = stages[next];
    return "ok\n";
}

int main(void) { serve(handle); }
