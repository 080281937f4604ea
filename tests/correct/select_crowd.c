// Puts every client in an `fd_set`. It keeps the usual limit of 1,024 descriptors, so all fit.
// seed: send "PING"
#include "correct.h"

#include <sys/select.h>

int main(void) {
    int listener = bind_loopback(SOCK_STREAM), last = listener;
    fd_set all;
    FD_ZERO(&all);
    FD_SET(listener, &all);
    for (fd_set ready = all; select(last + 1, &ready, NULL, NULL, NULL) > 0; ready = all) {
        for (int fd = 0, client; fd <= last; fd++) {
            char line[64];
            if (!FD_ISSET(fd, &ready)) {
            } else if (fd != listener && hear(fd, line)) {
                say(fd, "ok\n");
            } else if (fd != listener) {
                FD_CLR(fd, &all);
                close(fd);
            } else if ((client = accept(listener, NULL, NULL)) >= 0) {
                FD_SET(client, &all);
                last = client > last ? client : last;
            }
        }
    }
}
