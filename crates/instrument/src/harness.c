/* Stands in for libFuzzer. Under statewalk each message is one call. By itself, the program makes
 * one call for each file that it is given. */

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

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

static uint8_t buffer[CAPACITY];

/* The copy has the exact size, so that a sanitizer sees a read past its end. */
static void __statewalk_call_harness(size_t size) {
    uint8_t *data = malloc(size);
    if (size > 0)
        memcpy(data, buffer, size);
    LLVMFuzzerTestOneInput(data, size);
    free(data);
}

/* Returns whether statewalk has answered. It never gives the largest length. */
static int __statewalk_next_input(size_t *size) {
    *size = SIZE_MAX;
    statewalk_call_(INPUT, (size_t)buffer, (size_t)size, CAPACITY);
    return *size != SIZE_MAX;
}

__attribute__((weak)) int main(int argc, char **argv) {
    if (LLVMFuzzerInitialize)
        LLVMFuzzerInitialize(&argc, &argv);
    size_t size;
    while (__statewalk_next_input(&size))
        __statewalk_call_harness(size);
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
        __statewalk_call_harness(size);
    }
    return 0;
}
