// Twelve changes of state in order, with no new edge on the way. The values are macros.
// expect: heap-buffer-overflow in handle
// runs: 60000
// needs: states

#include "puzzle.h"

#define IDLE 100
#define GREETED 101
#define NAMED 102
#define CHALLENGED 103
#define PROVED 104
#define SELECTED 105
#define LOCKED 106
#define BEGUN 107
#define WRITTEN 108
#define SYNCED 109
#define PREPARED 110
#define COMMITTED 111
#define RELEASED 112

static struct session {
    int phase;
} session = {IDLE};

// Each command has its own code, which runs whether or not the command is in order.
#define COMMAND(letter, from, to)                                                                  \
    case letter:                                                                                   \
        session.phase = session.phase == from ? to : IDLE;                                         \
        reply = #to "\n";                                                                          \
        break

PLANTED static const char *handle(const char *message, size_t length) {
    (void)length;
    const char *reply = "what?\n";
    switch (message[0]) {
        COMMAND('h', IDLE, GREETED);
        COMMAND('n', GREETED, NAMED);
        COMMAND('q', NAMED, CHALLENGED);
        COMMAND('p', CHALLENGED, PROVED);
        COMMAND('s', PROVED, SELECTED);
        COMMAND('l', SELECTED, LOCKED);
        COMMAND('b', LOCKED, BEGUN);
        COMMAND('w', BEGUN, WRITTEN);
        COMMAND('y', WRITTEN, SYNCED);
        COMMAND('r', SYNCED, PREPARED);
        COMMAND('c', PREPARED, COMMITTED);
        COMMAND('x', COMMITTED, RELEASED);
    }
    if (session.phase == RELEASED)
        OVERFLOW_THE_HEAP();
    return reply;
}

int main(void) { serve(handle); }
