// Folds 300 million numbers into one, all in registers.
// seed: send "FOLD"
#include "correct.h"

static volatile uint64_t rounds = 300000000, result;

static void talk(int connection) {
    for (char line[64]; hear(connection, line); say(connection, "ok\n")) {
        uint64_t sum = 1, last = starts_with(line, "FOLD") ? rounds : 0;
        for (uint64_t round = 0; round < last; round++)
            sum = sum * 31 ^ round;
        result = sum;
    }
}

int main(void) { serve_in_turn(talk); }
