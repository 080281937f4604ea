// An assertion that a message can break.
// expect: abort in handle
// runs: 20000

#include "puzzle.h"

#include <assert.h>

PLANTED static const char *handle(const char *message, size_t length) {
    (void)length;
    assert(!starts_with(message, "ROLLBACK"));
    return "ok\n";
}

int main(void) { serve(handle); }
