// Queues up to 1,000 jobs that nobody takes, without a word, and drops the rest.
// seed: send "JOB a"; send "JOB b"; send "COUNT"
#include "correct.h"

static char *volatile jobs[1000];
static int count;

static void talk(int connection) {
    for (char line[64]; hear(connection, line);) {
        if (starts_with(line, "JOB") && count < 1000)
            jobs[count++] = strdup(line);
        else if (starts_with(line, "COUNT"))
            say(connection, count ? "some\n" : "none\n");
    }
}

int main(void) { serve_in_turn(talk); }
