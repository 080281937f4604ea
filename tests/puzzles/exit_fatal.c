// A request that lacks its argument ends the whole server.
// expect: exit in rename_item
// runs: 5000
// needs: exit

#include "puzzle.h"

__attribute__((noinline, noreturn)) static void fatal(const char *why) {
    fprintf(stderr, "fatal: %s\n", why);
    exit(3);
}

PLANTED static const char *rename_item(const char *arguments) {
    if (!strchr(arguments, ' '))
        fatal("no new name");
    return "renamed\n";
}

static const char *handle(const char *message, size_t length) {
    if (length > MESSAGE_CAPACITY)
        fatal("too long");
    return starts_with(message, "RENAME ") ? rename_item(message + 7) : "what?\n";
}

int main(void) { serve(handle); }
