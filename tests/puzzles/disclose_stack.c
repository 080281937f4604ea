// Prints counters that only a successful lookup sets.
// expect: disclosure in tell_hits
// runs: 5000
// needs: disclosure
// natively: needs statewalk

#include "puzzle.h"

#include <signal.h>

enum { HOURS = 168 };

PLANTED static void look_up(const char *key, unsigned *hits) {
    if (starts_with(key, "index"))
        memset(hits, 0, HOURS * sizeof *hits);
}

PLANTED static void tell_hits(int connection, const char *key) {
    unsigned hits[HOURS];
    look_up(key, hits);
    for (int hour = 0; hour < HOURS; hour++)
        dprintf(connection, "%u\n", hits[hour]);
}

int main(void) {
    signal(SIGPIPE, SIG_IGN);
    for (int listener = bind_loopback(SOCK_STREAM), connection;; close(connection)) {
        char message[MESSAGE_CAPACITY + 1] = "";
        connection = accept(listener, NULL, NULL);
        while (read(connection, message, MESSAGE_CAPACITY) > 0)
            if (starts_with(message, "HITS "))
                tell_hits(connection, message + 5);
    }
}
