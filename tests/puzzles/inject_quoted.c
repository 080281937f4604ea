// Puts a user's name in double quotes and refuses semicolons, which leaves substitution.
// expect: command-injection in greet
// runs: 300
// seed: send "USER ann"; send "HELLO"
// needs: command-injection
// natively: needs statewalk

#include "puzzle.h"

static char user[MESSAGE_CAPACITY];

PLANTED static const char *greet(void) {
    static char line[64];
    char command[MESSAGE_CAPACITY + 32];
    snprintf(command, sizeof command, "echo \"hello, %s\"", user);
    FILE *shell = popen(command, "r");
    const char *reply = shell && fgets(line, sizeof line, shell) ? line : "failed\n";
    if (shell)
        pclose(shell);
    return reply;
}

static const char *handle(const char *message, size_t length) {
    (void)length;
    if (starts_with(message, "USER ") && !strpbrk(message, ";\""))
        strcpy(user, message + 5);
    return starts_with(message, "HELLO") ? greet() : "ok\n";
}

int main(void) { serve(handle); }
