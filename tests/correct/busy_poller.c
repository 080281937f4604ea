// Never blocks, and does some work between its looks for input.
// seed: send "a"; wait 1500ms; send "b"
#include "correct.h"

static void talk(int connection) {
    for (char byte;;) {
        ssize_t length = recv(connection, &byte, 1, MSG_DONTWAIT);
        if (length == 1)
            say(connection, "ok\n");
        else if (length == 0 || errno != EAGAIN)
            return;
        else
            for (volatile int chore = 0; chore < 1500; chore++) {}
    }
}

int main(void) { serve_in_turn(talk); }
