// A request that is refused leaves its copy behind.
// expect: memory-leak in parse_name
// runs: 5000
// needs: memory-leak

#include "puzzle.h"

PLANTED static char *parse_name(const char *text) {
    char *name = strdup(text);
    if (name[0] != '#')
        return name;
    puts("that is a comment");
    return NULL;
}

static const char *handle(const char *message, size_t length) {
    (void)length;
    char *name = starts_with(message, "NAME ") ? parse_name(message + 5) : NULL;
    const char *reply = name ? "ok\n" : "no\n";
    free(name);
    return reply;
}

int main(void) { serve(handle); }
