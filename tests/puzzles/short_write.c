// After a write that fell short, the rest is copied with the whole reply's size. Hundreds of
// replies must pile up before one does.
// expect: heap-buffer-overflow in reply
// runs: 5000
// needs: stalls
// depends: nothing

#include "puzzle.h"

PLANTED static void reply(int connection) {
    static const char page[] = "a page that a slow client does not take at once\n";
    ssize_t sent = send(connection, page, sizeof page, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent > 0 && (size_t)sent < sizeof page) {
        volatile char *rest = malloc(sizeof page - (size_t)sent);
        rest[sizeof page - 1] = 0;
    }
}

int main(void) {
    char message[MESSAGE_CAPACITY];
    int connection = accept(bind_loopback(SOCK_STREAM), NULL, NULL);
    while (read(connection, message, sizeof message) > 0)
        reply(connection);
}
