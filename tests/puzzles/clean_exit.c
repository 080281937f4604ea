// A server that leaves when asked to, which is no finding.
// expect: none
// runs: 5000

#include "puzzle.h"

static const char *handle(const char *message, size_t length) {
    (void)length;
    if (starts_with(message, "SHUTDOWN"))
        exit(0);
    return "ok\n";
}

int main(void) { serve(handle); }
