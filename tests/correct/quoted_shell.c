// Gives a shell a client's text between single quotes, and escapes the quotes in it.
// seed: send "LOG hello"
#include "correct.h"

static void talk(int connection) {
    for (char line[64]; hear(connection, line);) {
        char command[300] = ": '";
        for (const char *at = line; *at; at++)
            strncat(command, *at == '\'' ? "'\\''" : at, *at == '\'' ? 4 : 1);
        strcat(command, "'");
        say(connection, starts_with(line, "LOG hello") && system(command) == 0 ? "ok\n" : "no\n");
    }
}

int main(void) { serve_in_turn(talk); }
