// Only a client on another machine is asked for a password, and that code has the bug.
// expect: heap-buffer-overflow in log_in
// runs: 30000
// needs: sources
// seed: send "HELLO"

#include "puzzle.h"

PLANTED static const char *log_in(const char *message, size_t length) {
    if (length > 4 && starts_with(message, "PASS"))
        OVERFLOW_THE_HEAP();
    return "password?\n";
}

static const char *welcome(const char *message, size_t length) {
    return length && starts_with(message, "HELLO") ? "welcome\n" : "what?\n";
}

int main(void) {
    struct sockaddr_in address = {AF_INET, htons(PORT), {INADDR_ANY}, {0}};
    socklen_t size = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(listener, (struct sockaddr *)&address, size) != 0 || listen(listener, 8) != 0)
        return 1;
    for (;;) {
        int client = accept(listener, (struct sockaddr *)&address, &size);
        converse(client, ntohl(address.sin_addr.s_addr) >> 24 == 127 ? welcome : log_in);
    }
}
