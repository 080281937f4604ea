// The server takes thousands of clients with epoll, but waits to greet each with `select`.
// expect: stack-buffer-overflow in greet
// runs: 3000
// needs: repetition
// seed: send "PING"

#include "puzzle.h"

#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/select.h>

PLANTED static void greet(int client) {
    fd_set writable;
    FD_ZERO(&writable);
    FD_SET(client, &writable);
    if (select(client + 1, NULL, &writable, NULL, NULL) > 0)
        send(client, "hello\n", 6, MSG_NOSIGNAL);
}

int main(void) {
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){2048, 2048});
    int listener = bind_loopback(SOCK_STREAM), waits = epoll_create1(0);
    struct epoll_event event = {EPOLLIN, {.fd = listener}};
    epoll_ctl(waits, EPOLL_CTL_ADD, listener, &event);
    while (epoll_wait(waits, &event, 1, -1) > 0) {
        char message[MESSAGE_CAPACITY];
        int fd = event.data.fd;
        if (fd == listener && (event.data.fd = accept(listener, NULL, NULL)) >= 0) {
            epoll_ctl(waits, EPOLL_CTL_ADD, event.data.fd, &event);
            greet(event.data.fd);
        } else if (fd != listener && read(fd, message, sizeof message) <= 0) {
            close(fd);
        }
    }
}
