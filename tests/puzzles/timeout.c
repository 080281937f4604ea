// The handler of a timeout uses a lease that has been given back.
// expect: heap-use-after-free in expire
// runs: 20000
// needs: waits
// options: --without memory-leak
// depends: nothing

#include "puzzle.h"

#include <poll.h>

static volatile char *lease;
static int is_held;

PLANTED static void expire(void) {
    lease[0] = 0;
    lease = NULL;
}

int main(void) {
    struct pollfd waits[] = {{-1, POLLIN, 0}, {bind_loopback(SOCK_STREAM), POLLIN, 0}};
    for (;;) {
        char message[MESSAGE_CAPACITY + 1] = "";
        if (poll(waits, 2, lease ? 1000 : -1) == 0) {
            expire();
            is_held = 0;
        } else if (waits[1].revents) {
            close(waits[0].fd);
            waits[0].fd = accept(waits[1].fd, NULL, NULL);
        } else if (read(waits[0].fd, message, MESSAGE_CAPACITY) <= 0) {
            close(waits[0].fd);
            waits[0].fd = -1;
        } else if (starts_with(message, "LEASE")) {
            lease = malloc(16);
            is_held = 1;
        } else if (is_held && starts_with(message, "RETURN")) {
            free((void *)lease);
            is_held = 0;
        }
    }
}
