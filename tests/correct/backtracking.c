// Tries every way to place some pieces: a third of a second of work that changes little memory.
// seed: send "SOLVE"
#include "correct.h"

static volatile int pieces = 12, places = 30;

PLANTED static long count_ways(int piece, int first) {
    long ways = piece == pieces;
    for (int place = first; piece < pieces && place < places - 2; place++)
        ways += count_ways(piece + 1, place + 1);
    return ways;
}

static void talk(int connection) {
    for (char line[64]; hear(connection, line);)
        say(connection, starts_with(line, "SOLVE") && count_ways(0, 0) ? "yes\n" : "no\n");
}

int main(void) { serve_in_turn(talk); }
