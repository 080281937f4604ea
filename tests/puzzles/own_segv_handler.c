// A null dereference that the target's own handler turns into a quiet exit.
// expect: segv in handle
// runs: 20000

#include "puzzle.h"

#include <signal.h>

static int *volatile current_user;

static void leave(int signal_number) {
    (void)signal_number;
    _exit(0);
}

PLANTED static const char *handle(const char *message, size_t length) {
    (void)length;
    if (starts_with(message, "WHOAMI"))
        return *current_user ? "user\n" : "root\n";
    return "ok\n";
}

int main(void) {
    signal(SIGSEGV, leave);
    serve(handle);
}
