// A client's list of recipients has room for 999, and nothing counts them.
// expect: global-buffer-overflow in add_recipient
// runs: 3000
// needs: repetition
// seed: send "FROM a"; send "TO b"; send "SEND"

#include "puzzle.h"

static volatile uint32_t recipients[999];
static size_t count;
static int has_sender;

PLANTED static void add_recipient(const char *name, size_t length) {
    recipients[count++] = hash_of(name, length);
}

static const char *handle(const char *message, size_t length) {
    if (starts_with(message, "FROM")) {
        has_sender = 1;
        count = 0;
        return "go on\n";
    } else if (starts_with(message, "TO") && has_sender) {
        add_recipient(message, length);
        return "";
    }
    has_sender = 0;
    return starts_with(message, "SEND") ? "sent\n" : "what?\n";
}

int main(void) {
    for (int listener = bind_loopback(SOCK_STREAM);; has_sender = 0)
        converse(accept(listener, NULL, NULL), handle);
}
