// Asks for much memory, and touches little of it unless it is told to fill it.
#include "puzzle.h"

#include <sys/mman.h>

#define GIB (1UL << 30)

PLANTED static const char *handle(const char *message, size_t length) {
    (void)length;
    int is_too_much = starts_with(message, "checked") || starts_with(message, "unchecked");
    size_t size = is_too_much ? 900 * GIB : 3 * GIB;
    if (starts_with(message, "arena")) {
        char *arena = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        return arena == MAP_FAILED ? "refused\n" : (arena[size / 2] = 1, "granted\n");
    }
    volatile char *volatile block = malloc(size);
    if (!block && !starts_with(message, "unchecked"))
        return "refused\n";
    block[0] = 1;
    block[size / 2] = block[size - 1] = 1;
    if (starts_with(message, "beyond"))
        block[size] = 1;
    for (size_t at = 0; at < size && message[0] == 'f'; at += 4096)
        block[at] = 1;
    free((void *)block);
    return "granted\n";
}

int main(void) { serve(handle); }
