// Serves one client, and tells by its status whether that said goodbye.
// seed: send "HELLO"; send "BYE"
#include "correct.h"

int main(void) {
    int connection = accept_client(bind_loopback(SOCK_STREAM));
    for (char line[64]; hear(connection, line); say(connection, "ok\n"))
        if (!starts_with(line, "HELLO"))
            return !starts_with(line, "BYE");
    return 1;
}
