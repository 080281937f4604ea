// Hands a host's name to a shell as it came.
// expect: command-injection in ping
// runs: 300
// seed: send "PING gateway"
// needs: command-injection
// natively: needs statewalk

#include "puzzle.h"

PLANTED static int ping(const char *host) {
    char command[MESSAGE_CAPACITY + 32];
    snprintf(command, sizeof command, "true -c 1 %s", host);
    return system(command);
}

static const char *handle(const char *message, size_t length) {
    (void)length;
    return starts_with(message, "PING ") && ping(message + 5) == 0 ? "up\n" : "down\n";
}

int main(void) { serve(handle); }
