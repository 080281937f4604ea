// A client that leaves in the middle of an upload leaves its file open. Later files get ever higher
// descriptors, until one no longer fits in an `fd_set`.
// expect: stack-buffer-overflow in is_writable
// runs: 3000
// needs: repetition
// options: --without descriptor-leak
// seed: send "BEGIN"; send "END"

#include "puzzle.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/select.h>

PLANTED static int is_writable(int file) {
    fd_set writable;
    FD_ZERO(&writable);
    FD_SET(file, &writable);
    return select(file + 1, NULL, &writable, NULL, NULL) > 0;
}

int main(void) {
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){2048, 2048});
    for (int listener = bind_loopback(SOCK_STREAM);;) {
        int client = accept(listener, NULL, NULL), upload = -1;
        char message[MESSAGE_CAPACITY + 1] = "";
        while (read(client, message, MESSAGE_CAPACITY) > 0) {
            if (starts_with(message, "BEGIN") && upload < 0) {
                upload = open("/dev/null", O_WRONLY);
            } else if (starts_with(message, "END") && upload >= 0) {
                close(upload);
                upload = -1;
            }
            if (upload < 0 || is_writable(upload))
                send(client, "ok\n", 3, MSG_NOSIGNAL);
        }
        close(client);
    }
}
