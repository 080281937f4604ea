// Looks at the clock in each round of a short job, and aborts if the job is late.
// seed: send "SCAN"
#include "correct.h"

static void talk(int connection) {
    for (char line[64]; hear(connection, line); say(connection, "ok\n")) {
        double start = seconds();
        for (int row = starts_with(line, "SCAN") ? 50000 : 0; row > 0; row--)
            assert(seconds() - start < 1);
    }
}

int main(void) { serve_in_turn(talk); }
