// Relies on a new connection to take one short reply whole, and on a peek to wait for a header.
// seed: send "GE"; send "T /\n"
#define _GNU_SOURCE
#include "correct.h"

static void talk(int connection) {
    char line[64];
    ssize_t peeked = recv(connection, line, 4, MSG_PEEK | MSG_WAITALL);
    struct pollfd ended = {connection, POLLRDHUP, 0};
    assert(peeked == 4 || poll(&ended, 1, 0) == 1);
    if (!hear(connection, line))
        return;
    ssize_t sent = send(connection, "200 all is well\r\n", 17, MSG_DONTWAIT | MSG_NOSIGNAL);
    assert(sent < 0 || sent == 17);
}

int main(void) { serve_in_turn(talk); }
