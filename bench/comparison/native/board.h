// The memory in which the ruler's build counts. It is the worker's, so no rewind, fork or crash of
// the target touches it. ruler.py reads it from the file that backs it.

#pragma once

#include <stdint.h>

// Above the worker's executable, and clear of all that statewalk gives to targets.
#define BOARD ((struct board *)0x680000000000)
enum { MOST_MODULES = 63 };

struct board {
    uint64_t used, count, padding[2];
    // Each has a raw profile in `profiles`. The last three are offsets there.
    struct module {
        uint64_t key, counters, counters_end, end;
    } modules[MOST_MODULES];
    char profiles[];
};
