// Each command runs a loop, in a function named after it. Some end and some do not.
#include "../correct/correct.h"

static struct link { struct link *volatile next; } ring = {&ring};
static volatile unsigned long count, bound = 3000000;
static volatile int is_ready;
static volatile unsigned pool[64];

PLANTED static void spin(void) {
    while (!is_ready) {}
}

PLANTED static void walk_ring(void) {
    for (struct link *link = &ring; link; link = link->next)
        count++;
}

PLANTED static void miss_bound(void) {
    for (count = 1; count != bound; count += 2) {}
}

PLANTED static void ignore_end(void) {
    int ends[2];
    pipe(ends), close(ends[1]);
    for (char byte; read(ends[0], &byte, 1) >= 0; count++)
        seconds();
}

PLANTED static void mix(void) {
    for (int index = 0; index < 64; index++)
        pool[index] = pool[index] * 0x9e3779b1 + pool[(index + 63) % 64] / 8 + 1;
}

PLANTED static void mix_for_ever(void) {
    while (!is_ready)
        mix();
}

PLANTED static void count_up(void) {
    for (count = 0; count < bound; count++) {}
}

// As a library without instrumentation would, for a tenth of a second or more.
PLANTED __attribute__((no_sanitize("coverage", "address"))) static void mix_unseen(void) {
    for (long round = 0; round < 300000000; round++)
        pool[round % 64] += (unsigned)round;
}

PLANTED static void count_until_time(void) {
    for (double end = seconds() + 30; seconds() < end;)
        count++;
}

static void *beat(void *connection) {
    while (say((int)(long)connection, "beat\n"))
        usleep(50000);
    return NULL;
}

static void talk(int connection) {
    for (char line[64]; hear(connection, line); say(connection, "done\n")) {
        if (strcmp(line, "beat") == 0)
            start_thread(beat, connection);
#define COMMAND(name) if (strcmp(line, #name) == 0) name();
        COMMAND(spin) COMMAND(walk_ring) COMMAND(miss_bound) COMMAND(ignore_end) COMMAND(mix_for_ever)
        COMMAND(count_up) COMMAND(mix_unseen) COMMAND(count_until_time)
    }
}

int main(void) { serve_in_turn(talk); }
