// Each request must carry the nonce of the last reply. The ninth in a row overflows a table.
// expect: global-buffer-overflow in handle
// runs: 80000
// needs: references
// depends: nothing
// seed: send "START\n"; send "PUT 5a1e0000c0ffee00\n"

#include "puzzle.h"

#include <sys/random.h>

static char nonce[17], reply[64];
static volatile char slots[8];
static size_t used;

static const char *issue(void) {
    uint64_t value;
    if (getrandom(&value, sizeof value, 0) < 0)
        exit(1);
    snprintf(nonce, sizeof nonce, "%016llx", (unsigned long long)value);
    snprintf(reply, sizeof reply, "next=%s\n", nonce);
    return reply;
}

PLANTED static const char *handle(const char *message, size_t length) {
    if (starts_with(message, "START")) {
        used = 0;
        return issue();
    }
    if (!starts_with(message, "PUT ") || length < 20 || !nonce[0])
        return "unknown\n";
    if (hash_of(message + 4, 16) != hash_of(nonce, 16))
        return "stale\n";
    slots[used++] = 1;
    return issue();
}

int main(void) { serve(handle); }
