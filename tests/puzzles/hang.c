// A parser that stops advancing.
// expect: hang in skip_options
// runs: 20000

#include "puzzle.h"

PLANTED static void skip_options(const volatile char *options, size_t length) {
    size_t at = 0;
    while (at < length)
        at += options[at] == 'P' ? 0 : 1;
}

static const char *handle(const char *message, size_t length) {
    if (starts_with(message, "OPT"))
        skip_options(message, length);
    return "ok\n";
}

int main(void) { serve(handle); }
