// Linked into each module of the ruler's build, to move its counters onto the board. With
// -runtime-counter-relocation, clang adds a bias to the address of each.

#include <stdlib.h>

#include "board.h"

#pragma GCC visibility push(hidden)

intptr_t __llvm_profile_counter_bias;
// Its definition keeps out the part of the runtime that writes a file at exit.
int __llvm_profile_runtime;

uint64_t __llvm_profile_get_size_for_buffer(void);
int __llvm_profile_write_buffer(char *buffer);
char *__llvm_profile_begin_counters(void), *__llvm_profile_end_counters(void);
char *__llvm_profile_begin_names(void), *__llvm_profile_end_names(void);

__attribute__((constructor(101))) static void move_counters(void) {
    if (!getenv("BENCH_BOARD")) return;
    const char *names = __llvm_profile_begin_names(), *names_end = __llvm_profile_end_names();
    const char *counters = __llvm_profile_begin_counters();
    uint64_t key = 0;
    for (const char *at = names; at < names_end; at++)
        key = key * 1099511628211 + (uint8_t)*at;
    struct module *module = BOARD->modules;
    while (module < BOARD->modules + BOARD->count && module->key != key)
        module++;
    if (module == BOARD->modules + MOST_MODULES) abort();
    if (module == BOARD->modules + BOARD->count) {
        // A raw profile ends with its counters and then its names, padded to 8 bytes.
        __llvm_profile_write_buffer(BOARD->profiles + BOARD->used);
        module->end = BOARD->used += __llvm_profile_get_size_for_buffer();
        module->counters_end = module->end - (uint64_t)(names_end - names + 7) / 8 * 8;
        module->counters = module->counters_end - (uint64_t)(__llvm_profile_end_counters() - counters);
        module->key = key;
        BOARD->count++;
    }
    __llvm_profile_counter_bias = (intptr_t)(BOARD->profiles + module->counters) - (intptr_t)counters;
}
