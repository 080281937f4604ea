// Appends to a list when it is told to, through pointers that are packed and carry a flag.
// seed: send "PUSH a"; send "POP"
#include "correct.h"

struct __attribute__((packed)) item {
    char kind;
    uintptr_t next;
};
static const uintptr_t FLAGS = 1 | (uintptr_t)1 << 62;
static volatile uintptr_t list;

static void talk(int connection) {
    for (char line[64]; hear(connection, line); say(connection, "ok\n")) {
        struct item *first = (struct item *)(list & ~FLAGS);
        if (starts_with(line, "PUSH")) {
            first = malloc(sizeof *first);
            *first = (struct item){line[4], list};
            list = (uintptr_t)first | FLAGS;
        } else if (starts_with(line, "POP") && first) {
            list = first->next;
            free(first);
        }
    }
}

int main(void) { serve_in_turn(talk); }
