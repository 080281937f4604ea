// A datagram to the same port number discards what the TCP client goes on using.
// expect: heap-use-after-free in handle
// runs: 30000
// needs: sockets
// seed: send "KEEP"; send "SHOW"

#include "puzzle.h"

#include <poll.h>

static char *note;

PLANTED static const char *handle(const char *message) {
    if (starts_with(message, "KEEP") && !note)
        note = calloc(1, 8);
    if (starts_with(message, "SHOW") && note)
        return *(volatile char *)note ? "written\n" : "blank\n";
    return "ok\n";
}

int main(void) {
    int listener = bind_loopback(SOCK_STREAM), control = bind_loopback(SOCK_DGRAM), is_freed = 0;
    struct pollfd waits[2] = {{control, POLLIN, 0}, {listener, POLLIN, 0}};
    while (poll(waits, 2, -1) > 0) {
        char message[MESSAGE_CAPACITY + 1] = "";
        if (waits[0].revents) {
            if (read(control, message, MESSAGE_CAPACITY) > 0 && starts_with(message, "DROP") && note && !is_freed++)
                free(note);
        } else if (waits[1].fd == listener) {
            waits[1].fd = accept(listener, NULL, NULL);
        } else if (read(waits[1].fd, message, MESSAGE_CAPACITY) > 0) {
            const char *reply = handle(message);
            send(waits[1].fd, reply, strlen(reply), MSG_NOSIGNAL);
        } else {
            close(waits[1].fd);
            waits[1].fd = listener;
        }
    }
}
