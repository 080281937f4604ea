// A module for server.c. With BUGGY, its hook has a bug.

#include "puzzle.h"

#ifdef BUGGY
PLANTED static void planted(void) { OVERFLOW_THE_HEAP(); }

void hook(const char *message) {
    if (starts_with(message, "PUT"))
        planted();
}
#endif
