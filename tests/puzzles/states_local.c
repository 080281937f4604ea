// Ten changes of state in order, with no new edge on the way. The state is a local variable of the
// function that serves the connection.
// expect: heap-buffer-overflow in attend
// runs: 60000
// needs: states

#include "puzzle.h"

enum phase { IDLE, GREETED, NAMED, PROVED, SELECTED, LOCKED, BEGUN, WRITTEN, SYNCED, PREPARED, DONE };

PLANTED static void attend(int client) {
    static const char commands[] = "hnpslbwyrc";
    enum phase phase = IDLE;
    char message[MESSAGE_CAPACITY];
    while (read(client, message, sizeof message) > 0) {
        phase = (enum phase)((phase + 1) * (message[0] == commands[phase]));
        if (phase == DONE)
            OVERFLOW_THE_HEAP();
        send(client, "ok\n", 3, MSG_NOSIGNAL);
    }
    close(client);
}

int main(void) {
    int listener = bind_loopback(SOCK_STREAM);
    for (;;)
        attend(accept(listener, NULL, NULL));
}
