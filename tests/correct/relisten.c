// Does not listen while it serves a client, and exits with a status of its own when it is told to stop.
// seed: send "HELLO"
#include "correct.h"

static void stop(int number) { _exit(128 + number); }

int main(void) {
    signal(SIGTERM, stop);
    for (int listener = bind_loopback(SOCK_STREAM);;) {
        int connection = accept_client(listener);
        for (char line[64]; hear(connection, line); say(connection, "ok\n")) {
            close(listener);
            listener = -1;
        }
        close(connection);
        listener = listener < 0 ? bind_loopback(SOCK_STREAM) : listener;
    }
}
