// Twelve changes of state in order, with no new edge on the way. The state is an enum.
// expect: heap-buffer-overflow in handle
// runs: 60000
// needs: states

#include "puzzle.h"

enum phase {
    IDLE, GREETED, NAMED, CHALLENGED, PROVED, SELECTED, LOCKED, BEGUN, WRITTEN, SYNCED, PREPARED,
    COMMITTED, RELEASED
};

static struct session {
    enum phase phase;
} session;

PLANTED static const char *handle(const char *message, size_t length) {
    (void)length;
    static const char commands[] = "hnqpslbwyrcx";
    session.phase = (enum phase)((session.phase + 1) * (message[0] == commands[session.phase]));
    if (session.phase == RELEASED)
        OVERFLOW_THE_HEAP();
    return "ok\n";
}

int main(void) { serve(handle); }
