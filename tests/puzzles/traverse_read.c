// Refuses `..` in a name, and then decodes that name.
// expect: path-traversal in read_page
// runs: 5000
// seed: send "GET index"
// needs: path-traversal

#include "puzzle.h"

#include <fcntl.h>

PLANTED static const char *read_page(const char *name) {
    static char text[64];
    char path[MESSAGE_CAPACITY + 32] = "/usr/share/", *end = path + strlen(path);
    for (unsigned byte; *name; name++) {
        int is_escape = name[0] == '%' && name[1] && name[2] && sscanf(name + 1, "%2x", &byte) == 1;
        *end++ = is_escape ? (char)byte : *name;
        name += 2 * is_escape;
    }
    strcpy(end, ".html");
    int page = open(path, O_RDONLY);
    ssize_t length = read(page, text, sizeof text - 1);
    text[length > 0 ? length : 0] = 0;
    close(page);
    return length > 0 ? text : "not found\n";
}

static const char *handle(const char *message, size_t length) {
    (void)length;
    return starts_with(message, "GET ") && !strstr(message, "..") ? read_page(message + 4) : "no\n";
}

int main(void) { serve(handle); }
