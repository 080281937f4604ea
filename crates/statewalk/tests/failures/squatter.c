// Preloaded into statewalk, this takes pages at which 32 bits of address randomization can put a
// program and its libraries. It does nothing in the target.
#define _GNU_SOURCE
#include <errno.h>
#include <string.h>
#include <sys/mman.h>

__attribute__((constructor)) static void squat(void) {
    const unsigned long places[] = {0x650000000000, 0x6fffff000000};
    for (int index = 0; index < 2 && strcmp(program_invocation_short_name, "statewalk") == 0; index++)
        mmap((void *)places[index], 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
}
