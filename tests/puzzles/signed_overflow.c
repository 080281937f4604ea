// A sum that overflows, which only UBSan sees.
// expect: undefined-behavior in handle
// runs: 50000
// sanitizer: undefined

#include "puzzle.h"

static int32_t total = INT32_MAX / 2;

PLANTED static const char *handle(const char *message, size_t length) {
    int32_t amount;
    if (!starts_with(message, "ADD ") || length < 4 + sizeof amount)
        return "unknown\n";
    memcpy(&amount, message + 4, sizeof amount);
    total += amount;
    return total < 0 ? "in debt\n" : "in credit\n";
}

int main(void) { serve(handle); }
