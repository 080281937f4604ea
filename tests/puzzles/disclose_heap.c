// Pads its echo to a whole block with whatever the heap holds.
// expect: disclosure in echo
// runs: 5000
// needs: disclosure

#include "puzzle.h"

PLANTED static void echo(int connection, const char *text, size_t length) {
    size_t padded = length / 16 * 16 + 16;
    char *reply = malloc(padded + 2);
    memcpy(reply, text, length);
    send(connection, reply, padded + 2, MSG_NOSIGNAL);
    free(reply);
}

int main(void) {
    for (int listener = bind_loopback(SOCK_STREAM), connection;; close(connection)) {
        char message[MESSAGE_CAPACITY + 1] = "";
        connection = accept(listener, NULL, NULL);
        for (ssize_t length; (length = read(connection, message, MESSAGE_CAPACITY)) > 0;)
            if (length >= 4 && starts_with(message, "ECHO"))
                echo(connection, message, (size_t)length);
    }
}
