// A user who changes names after a refused password is let in.
// expect: rule in converse
// runs: 20000
// seed: send "USER ann"; send "PASS opensesame"; send "LIST"
// rule: send ^150 only after ^230
// needs: rule

#include "puzzle.h"

static int has_tried, is_in;

static const char *handle(const char *message, size_t length) {
    if (starts_with(message, "USER")) {
        is_in = has_tried;
        return "331 password?\n";
    } else if (starts_with(message, "PASS")) {
        has_tried = 1;
        is_in = hash_of(message, length) == hash_of("PASS opensesame", 15);
        return is_in ? "230 welcome\n" : "530 wrong\n";
    }
    return starts_with(message, "LIST") && is_in ? "150 a b c\n" : "530 log in\n";
}

int main(void) {
    for (int listener = bind_loopback(SOCK_STREAM);; has_tried = is_in = 0)
        converse(accept(listener, NULL, NULL), handle);
}
