// A file that turns out to be of the wrong type is never closed.
// expect: descriptor-leak in open_log
// runs: 5000
// needs: descriptor-leak
// natively: needs statewalk

#include "puzzle.h"

#include <fcntl.h>

PLANTED static int open_log(void) { return open("/dev/null", O_RDONLY); }

static const char *handle(const char *message, size_t length) {
    (void)length;
    if (!starts_with(message, "TAIL"))
        return "what?\n";
    int log = open_log();
    if (starts_with(message, "TAIL -f"))
        return "that is no regular file\n";
    close(log);
    return "empty\n";
}

int main(void) { serve(handle); }
