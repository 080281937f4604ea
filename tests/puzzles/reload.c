// A reload frees the settings that an open session still points to.
// expect: heap-use-after-free in show_limit
// runs: 20000
// seed: send "OPEN"; send "LIMIT"
// needs: signals

#include "puzzle.h"

#include <signal.h>

static volatile sig_atomic_t wants_reload;
static int *settings, *session;

static void on_hangup(int number) { wants_reload = number; }

PLANTED static const char *show_limit(void) { return session && *session ? "some\n" : "none\n"; }

static const char *handle(const char *message, size_t length) {
    (void)length;
    if (wants_reload || !settings) {
        free(settings);
        settings = calloc(1, sizeof *settings);
        wants_reload = 0;
    }
    if (starts_with(message, "OPEN"))
        session = settings;
    return starts_with(message, "LIMIT") ? show_limit() : "ok\n";
}

int main(void) {
    signal(SIGHUP, on_hangup);
    serve(handle);
}
