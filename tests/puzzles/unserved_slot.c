// A client that leaves in the middle of an upload keeps the only slot, and nobody is accepted again.
// expect: hang in main
// runs: 300
// needs: hang
// natively: needs statewalk

#include "puzzle.h"

#include <poll.h>

int main(void) {
    int listener = bind_loopback(SOCK_STREAM), free_slots = 1, is_uploading = 0;
    struct pollfd waits[] = {{-1, POLLIN, 0}, {-1, POLLIN, 0}, {bind_loopback(SOCK_DGRAM), POLLIN, 0}};
    for (;;) {
        char message[MESSAGE_CAPACITY + 1] = "";
        waits[1].fd = free_slots > 0 ? listener : -1;
        poll(waits, 3, -1);
        if (waits[2].revents) {
            recv(waits[2].fd, message, MESSAGE_CAPACITY, 0);
        } else if (waits[1].revents) {
            waits[0].fd = accept(listener, NULL, NULL);
            free_slots--;
        } else if (read(waits[0].fd, message, MESSAGE_CAPACITY) > 0) {
            if ((is_uploading = starts_with(message, "UPLOAD")))
                puts("an upload begins");
            send(waits[0].fd, "ok\n", 3, MSG_NOSIGNAL);
        } else {
            close(waits[0].fd);
            waits[0].fd = -1;
            free_slots += !is_uploading;
        }
    }
}
