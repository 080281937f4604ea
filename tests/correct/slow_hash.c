// Stretches a password for longer than ten hang budgets, until enough of the hash is zero. No
// counter tells how long that takes.
// seed: send "USER ann"; send "PASS secret"
#include "correct.h"

static uint32_t pool[64];

PLANTED static void stretch(void) {
    for (uint32_t index = 0; index < 64; index++)
        pool[index] = index * 0x9e3779b9;
    for (uint32_t mixed = 1; (pool[5] ^ pool[6]) << 10 || mixed >> 31;)
        for (volatile int index = 0; index < 64; index++)
            mixed = pool[index] = (pool[index] + mixed) * 0x85ebca6b ^ mixed >> 13;
}

static void talk(int connection) {
    for (char line[64]; hear(connection, line); say(connection, "ok\n"))
        if (starts_with(line, "PASS"))
            stretch();
}

int main(void) { serve_in_turn(talk); }
