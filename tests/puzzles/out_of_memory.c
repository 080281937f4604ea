// A request that takes 8 GiB and touches every page of it.
// expect: out-of-memory in reserve
// runs: 20000

#include "puzzle.h"

enum { BLOCK = 64 << 20, BLOCKS = 128, PAGE = 4096 };

static volatile char *blocks[BLOCKS];

PLANTED static void reserve(void) {
    for (size_t i = 0; i < BLOCKS && (blocks[i] = malloc(BLOCK)); i++)
        for (size_t at = 0; at < BLOCK; at += PAGE)
            blocks[i][at] = 1;
}

static const char *handle(const char *message, size_t length) {
    (void)length;
    if (starts_with(message, "RESERVE"))
        reserve();
    return "ok\n";
}

int main(void) { serve(handle); }
