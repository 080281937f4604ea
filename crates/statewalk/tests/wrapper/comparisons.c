// One comparison of each kind, and the loops and operands that the shim must cope with.

#define _GNU_SOURCE
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

extern volatile int yielded;

static const char *volatile input = "input";
static volatile uint32_t number = 7;
static volatile uint64_t wide = 8, other = 9;
static volatile intptr_t sink;

void exercise(void) {
    while (!yielded)
        ;
    if (number == 0xfeedbeef)
        sink = 1;
    if (wide == other)
        sink = 2;
    switch (number) {
    case 0x1111: puts("a"); break;
    case 0x2222: sink = 3; break;
    case 0x3333: number = 4; break;
    }

    sink = memcmp(input, "memc", 4);
    sink = bcmp(input, "bcmp", 4);
    sink = strcmp(input, "strcmp");
    sink = strncmp(input, "strncmp", 4);
    sink = strcasecmp(input, "strcasecmp");
    sink = strncasecmp(input, "strncasecmp", 20);
    sink = (intptr_t)strstr(input, "strstr");
    sink = (intptr_t)strcasestr(input, "strcasestr");
    sink = (intptr_t)memmem(input, 5, "mem", 3);
    sink = strcasecmp(input, "INPUT");

    for (int i = 0; i < 100; i++) {
        char keyword[16];
        snprintf(keyword, sizeof keyword, "keyword%d", i);
        sink = strcmp(input, keyword);
    }
    for (volatile uint32_t i = 0; i < 100000; i++)
        sink = strcmp(input, "repeated");

    // A buffer with no terminator, just before a page that cannot be read.
    char *page = mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(page + 4096, 4096, PROT_NONE);
    memcpy(page + 4093, "end", 3);
    sink = strncmp(page + 4093, "boundary", 8);
}
