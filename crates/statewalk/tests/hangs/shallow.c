// A bug behind four commands. Any other command fails at once, in the way that FAULT says.
#include "puzzle.h"

enum step { NEW, GREETED, KNOWN, READY };
static enum step step;
static struct link { struct link *volatile next; } ring = {&ring};
static char *volatile block;

#define CRASH *block = 1
#define SPIN for (struct link *link = &ring; link; link = link->next)
#define FLOOD while ((block = malloc(1 << 20))) memset(block, 1, 1 << 20)

PLANTED static void reject(void) {
    (void)ring, (void)block;
    FAULT;
}

PLANTED static void store(void) { OVERFLOW_THE_HEAP(); }

static const char *handle(const char *message, size_t length) {
    (void)length;
    if (starts_with(message, "HI"))
        step = GREETED;
    else if (starts_with(message, "LOGIN"))
        step = step == GREETED ? KNOWN : step;
    else if (starts_with(message, "TYPE"))
        step = step == KNOWN && strstr(message, "image") ? READY : step;
    else if (!starts_with(message, "PUT"))
        reject();
    else if (step == READY && strstr(message, "quokka"))
        store();
    return "ok\n";
}

int main(void) { serve(handle); }
