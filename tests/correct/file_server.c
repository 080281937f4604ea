// Opens whatever a path leads to, and reads it only if that lies in its folder.
// seed: send "GET /misc/../base-files/motd"
#include "correct.h"

#include <limits.h>

static void talk(int connection) {
    for (char line[256] = ""; read(connection, memset(line, 0, 256), 255) > 0;) {
        char path[300], real[PATH_MAX], text[64] = "";
        snprintf(path, sizeof path, "/usr/share%s", starts_with(line, "GET /") ? line + 4 : "/");
        int file = open(path, O_RDONLY | O_NONBLOCK);
        int is_inside = realpath(path, real) && starts_with(real, "/usr/share/");
        say(connection, is_inside && read(file, text, 63) > 0 ? text : "not found\n");
        close(file);
    }
}

int main(void) { serve_in_turn(talk); }
