// Clears a table of the size that a client names, up to half a gigabyte.
// expect: amplification in make_table
// runs: 5000
// seed: send "TABLE 16"
// needs: amplification
// options: --amplification-limit 8M
// natively: needs statewalk

#include "puzzle.h"

static char *volatile table;

PLANTED static void make_table(size_t bytes) {
    table = malloc(bytes);
    memset(table, 1, bytes);
    free(table);
}

static const char *handle(const char *message, size_t length) {
    (void)length;
    size_t kibibytes = starts_with(message, "TABLE ") ? strtoul(message + 6, NULL, 10) : 0;
    if (kibibytes > 500000)
        return "too large\n";
    make_table(kibibytes << 10);
    return "ok\n";
}

int main(void) { serve(handle); }
