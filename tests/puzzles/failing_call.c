// The path for a file that cannot be opened frees a buffer, and so does its caller.
// expect: double-free in handle
// runs: 10000
// options: --fail-calls
// needs: failing-calls
// depends: a failing call
// natively: is not played

#include "puzzle.h"

#include <fcntl.h>

PLANTED static const char *handle(const char *message, size_t length) {
    (void)length;
    if (!starts_with(message, "SAVE"))
        return "unknown\n";
    char *volatile buffer = malloc(16);
    int file = open("/dev/null", O_WRONLY);
    if (file < 0)
        free(buffer);
    else
        close(file);
    free(buffer);
    return "saved\n";
}

int main(void) { serve(handle); }
