// Ten bits of a flag word must be set in order, with no new edge on the way.
// expect: heap-buffer-overflow in handle
// runs: 60000
// needs: states

#include "puzzle.h"

#define GREETED (1u << 0)
#define NAMED (1u << 1)
#define PROVED (1u << 2)
#define SELECTED (1u << 3)
#define LOCKED (1u << 4)
#define BEGUN (1u << 5)
#define WRITTEN (1u << 6)
#define SYNCED (1u << 7)
#define PREPARED (1u << 8)
#define COMMITTED (1u << 9)
#define BUSY (1u << 20)

static struct session {
    unsigned flags;
} session;

// Not inlined, so that no branch comes of knowing the flags.
__attribute__((noinline)) static void set(unsigned flags) { session.flags |= flags; }
__attribute__((noinline)) static void keep(unsigned flags) { session.flags &= flags; }

PLANTED static const char *handle(const char *message, size_t length) {
    (void)length;
    static const char commands[] = "hnpslbwyrc";
    unsigned done = session.flags & (GREETED | NAMED | PROVED | SELECTED | LOCKED | BEGUN | WRITTEN |
                                     SYNCED | PREPARED | COMMITTED);
    session.flags |= BUSY;
    set(done + 1);
    keep(-(unsigned)(message[0] == commands[__builtin_popcount(done)]));
    session.flags &= ~BUSY;
    if (session.flags & COMMITTED)
        OVERFLOW_THE_HEAP();
    return "ok\n";
}

int main(void) { serve(handle); }
