// A client that asks for its ticket before it has one gets the previous client's.
// expect: rule in converse
// runs: 20000
// seed: send "NEW"; send "SHOW"
// rule: never share ticket-[0-9]+
// needs: rule

#include "puzzle.h"

static const char *handle(const char *message, size_t length) {
    static char ticket[32] = "none\n";
    static int issued;
    (void)length;
    if (starts_with(message, "NEW"))
        snprintf(ticket, sizeof ticket, "ticket-%d\n", 7000 + ++issued);
    return starts_with(message, "NEW") || starts_with(message, "SHOW") ? ticket : "what?\n";
}

int main(void) { serve(handle); }
