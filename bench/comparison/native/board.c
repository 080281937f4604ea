// Preloaded into statewalk, to map the board from the descriptor in BENCH_BOARD.

#define _GNU_SOURCE
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "board.h"

__attribute__((constructor)) static void map_board(void) {
    // The target inherits the variables too.
    if (strcmp(program_invocation_short_name, "statewalk") != 0) return;
    int fd = atoi(getenv("BENCH_BOARD"));
    size_t size = (size_t)lseek(fd, 0, SEEK_END);
    if (mmap(BOARD, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED_NOREPLACE, fd, 0) != BOARD)
        abort();
}
