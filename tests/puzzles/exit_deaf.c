// Cancelling a transfer that never began closes the wrong socket.
// expect: exit in cancel
// runs: 5000
// needs: exit
// options: --without hang

#include "puzzle.h"

static int listener, transfer;

PLANTED static void cancel(void) { close(transfer); }

static const char *handle(const char *message, size_t length) {
    (void)length;
    if (starts_with(message, "CANCEL"))
        cancel();
    return "ok\n";
}

int main(void) {
    transfer = listener = bind_loopback(SOCK_STREAM);
    for (int connection; (connection = accept(listener, NULL, NULL)) >= 0;)
        converse(connection, handle);
    // It goes on with its other work.
    for (int quiet[2]; pipe(quiet) == 0 && read(quiet[0], &transfer, 1);) {}
}
