/* What the shim needs besides for gcc, which has no edge counters but a call in each block. */

#include <elf.h>
#include <stddef.h>
#include <stdint.h>

#define HIDDEN __attribute__((visibility("hidden")))

HIDDEN void __statewalk_burn(void);
HIDDEN int __statewalk_is_present(void);
HIDDEN void __sanitizer_cov_8bit_counters_init(char *start, char *end);
extern const uint8_t __ehdr_start[] HIDDEN;

/* A call takes five bytes, so no two return to the same four. */
enum { CALL_OPCODE = 0xe8, CALL_SIZE = 5, GRAIN = 4 };

/* Outside statewalk the size stays 0. */
static const uint8_t *code;
static size_t code_size;
static uint32_t *block_numbers;
static char *counters;

HIDDEN void __sanitizer_cov_trace_pc(void) {
    size_t offset = (uintptr_t)__builtin_return_address(0) - (uintptr_t)code;
    if (offset < code_size)
        counters[block_numbers[offset / GRAIN]]++;
}

HIDDEN void __sanitizer_cov_trace_cmpf(float a, float b) { (void)a, (void)b, __statewalk_burn(); }
HIDDEN void __sanitizer_cov_trace_cmpd(double a, double b) { (void)a, (void)b, __statewalk_burn(); }

/* mmap of private, writable zeros. Returns a negative number if that fails. */
static inline long map_zeros(size_t size) {
    long result;
    __asm__ volatile("mov $0x22, %%r10d; mov $-1, %%r8; xor %%r9d, %%r9d; syscall"
                     : "=a"(result)
                     : "a"(9L), "D"(0L), "S"(size), "d"(3L)
                     : "rcx", "r8", "r9", "r10", "r11", "memory");
    return result;
}

/* Finds the module's calls of the callback, and gives each a counter of its own. */
__attribute__((constructor(101))) static void __statewalk_number_blocks(void) {
    if (!__statewalk_is_present())
        return;
    const Elf64_Ehdr *file = (const Elf64_Ehdr *)__ehdr_start;
    const Elf64_Phdr *segment = (const Elf64_Phdr *)(__ehdr_start + file->e_phoff);
    uintptr_t callback = (uintptr_t)__sanitizer_cov_trace_pc, base = 0;
    size_t size = 0;
    for (int left = file->e_phnum; left > 0; left--, segment++) {
        if (segment->p_type != PT_LOAD)
            continue;
        if (segment->p_offset == 0)
            base = (uintptr_t)file - segment->p_vaddr;
        if (callback - (base + segment->p_vaddr) < segment->p_filesz)
            code = (const uint8_t *)(base + segment->p_vaddr), size = segment->p_filesz;
    }
    size_t slots = size / GRAIN + 1;
    long memory = map_zeros(slots * (sizeof *block_numbers + sizeof *counters));
    if (memory < 0)
        return;
    block_numbers = (uint32_t *)memory;
    counters = (char *)(block_numbers + slots);
    uint32_t count = 0;
    for (size_t end = CALL_SIZE; end <= size; end++) {
        int32_t distance;
        __builtin_memcpy(&distance, code + end - sizeof distance, sizeof distance);
        if (code[end - CALL_SIZE] == CALL_OPCODE && (uintptr_t)code + end + distance == callback)
            block_numbers[end / GRAIN] = count++;
    }
    code_size = size;
    __sanitizer_cov_8bit_counters_init(counters, counters + count);
}
