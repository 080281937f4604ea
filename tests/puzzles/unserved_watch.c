// After a subscriber has left, new connections are accepted and never watched for input.
// expect: hang in main
// runs: 5000
// needs: hang
// natively: needs statewalk

#include "puzzle.h"

#include <sys/epoll.h>

int main(void) {
    int listener = bind_loopback(SOCK_STREAM), watcher = epoll_create1(0);
    uint32_t wanted = EPOLLIN;
    struct epoll_event event = {EPOLLIN, {.fd = listener}};
    epoll_ctl(watcher, EPOLL_CTL_ADD, listener, &event);
    while (epoll_wait(watcher, &event, 1, -1) == 1) {
        char message[MESSAGE_CAPACITY + 1] = "";
        int fd = event.data.fd;
        if (fd == listener) {
            event = (struct epoll_event){wanted, {.fd = accept(listener, NULL, NULL)}};
            epoll_ctl(watcher, EPOLL_CTL_ADD, event.data.fd, &event);
        } else if (read(fd, message, MESSAGE_CAPACITY) > 0) {
            if (starts_with(message, "FOLLOW")) {
                puts("a subscriber");
                wanted = EPOLLRDHUP;
            }
            send(fd, "ok\n", 3, MSG_NOSIGNAL);
        } else {
            close(fd);
        }
    }
}
