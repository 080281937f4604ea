// Holds a session's file and buffer for five minutes after its client has left.
// seed: send "HOLD"
#include "correct.h"

static struct held {
    struct held *next;
    double until;
    int file;
} *sessions;

// It tidies up only when a client comes.
static void talk(int connection) {
    for (struct held **link = &sessions, *old; (old = *link);) {
        if (old->until > seconds()) {
            link = &old->next;
            continue;
        }
        *link = old->next;
        close(old->file);
        free(old);
    }
    for (char line[64]; hear(connection, line); say(connection, "ok\n")) {
        if (starts_with(line, "HOLD")) {
            struct held *new = malloc(sizeof *new);
            *new = (struct held){sessions, seconds() + 300, open("/dev/null", O_RDONLY)};
            sessions = new;
        }
    }
}

int main(void) { serve_in_turn(talk); }
