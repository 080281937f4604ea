/* Stands in for libFuzzer. Under statewalk each message is one call. By itself, the program makes
 * one call for each file that it is given. It is compiled after harness_report.c and
 * harness_leaks.c, as one file. */

#include "statewalk.h"

/* These mirror abi.rs and the limit on a message. */
enum { INPUT = 4, CAPACITY = 1 << 20 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
__attribute__((weak)) int LLVMFuzzerInitialize(int *argc, char ***argv);

/* A harness's own mutator is never called, but it may refer to this. */
__attribute__((weak)) size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t capacity) {
    (void)data, (void)capacity;
    return size;
}

/* It is mapped, so that the search for leaks does not take it for variables. */
static uint8_t *buffer;
/* The process in which the harness is running now, or 0. A child of it may exit. */
static pid_t calling_process;

static void __statewalk_report_exit(void) {
    if (calling_process != getpid())
        return;
    struct stack stack = {.depth = 0};
    _Unwind_Backtrace(add_frame, &stack);
    begin_report("the harness has called exit, and must return instead.");
    end_report("exit", &stack);
}

static void __statewalk_check_input(const uint8_t *data, size_t size) {
    uint8_t changed = 0;
    for (size_t index = 0; index < size; index++)
        changed |= data[index] ^ buffer[index];
    if (changed) {
        struct stack stack = {{(uintptr_t)LLVMFuzzerTestOneInput}, 1};
        begin_report("the harness has written to its input, which is constant.");
        end_report("overwrites-const-input", &stack);
    }
}

/* The copy has the exact size, so that a sanitizer sees a read past its end. */
static void __statewalk_call_harness(size_t size, pid_t process) {
    uint8_t *data = malloc(size);
    if (size > 0)
        memcpy(data, buffer, size);
    calling_process = process;
    begin_call();
    LLVMFuzzerTestOneInput(data, size);
    calling_process = is_in_call = 0;
    __statewalk_check_input(data, size);
    free(data);
    check_leaks();
}

/* Returns whether statewalk has answered. It never gives the largest length. */
static int __statewalk_next_input(size_t *size) {
    *size = SIZE_MAX;
    statewalk_call_(INPUT, (size_t)buffer, (size_t)size, CAPACITY);
    has_statewalk = *size != SIZE_MAX;
    return has_statewalk;
}

__attribute__((weak)) int main(int argc, char **argv) {
    if (LLVMFuzzerInitialize)
        LLVMFuzzerInitialize(&argc, &argv);
    buffer = mmap(NULL, CAPACITY, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (buffer == MAP_FAILED) {
        perror("cannot map a buffer for inputs");
        return 2;
    }
    atexit(__statewalk_report_exit);
    pid_t process = getpid();
    size_t size;
    while (__statewalk_next_input(&size))
        __statewalk_call_harness(size, process);
    if (argc < 2) {
        fprintf(stderr, "give files to run, or fuzz this harness: statewalk run -- %s\n", argv[0]);
        return 2;
    }
    for (int index = 1; index < argc; index++) {
        if (argv[index][0] == '-')
            continue;
        FILE *file = fopen(argv[index], "rb");
        size = file ? fread(buffer, 1, CAPACITY, file) : 0;
        if (!file || ferror(file)) {
            perror(argv[index]);
            return 2;
        }
        if (fgetc(file) != EOF) {
            fprintf(stderr, "%s: an input has at most %d bytes\n", argv[index], CAPACITY);
            return 2;
        }
        fclose(file);
        __statewalk_call_harness(size, process);
    }
    return 0;
}
