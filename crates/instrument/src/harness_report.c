/* Reports what libFuzzer reports of a harness, in the form of a sanitizer's log.
 *
 * This code is not instrumented, so it avoids the functions of libc whose arguments MSan checks. */

#define _GNU_SOURCE
#include <fcntl.h>
#include <link.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <unwind.h>

enum { MOST_FRAMES = 64 };

struct stack {
    uintptr_t frames[MOST_FRAMES];
    size_t depth;
};

/* Whether the inputs come from statewalk, which then takes the report. */
static int has_statewalk;
static int report_fd = STDERR_FILENO;

static void say(const char *text) {
    size_t length = 0;
    while (text[length])
        length++;
    syscall(SYS_write, report_fd, text, length);
}

static void say_number(uintptr_t number, unsigned base) {
    char digits[24], *first = &digits[sizeof digits - 1];
    *first = 0;
    do
        *--first = "0123456789abcdef"[number % base];
    while (number /= base);
    say(first);
}

struct place {
    uintptr_t address;
    /* The module that holds the address, and what was added to that module's addresses. */
    const char *module;
    uintptr_t bias;
};

static int match_module(struct dl_phdr_info *module, size_t size, void *wanted) {
    (void)size;
    struct place *place = wanted;
    for (int index = 0; index < module->dlpi_phnum; index++) {
        const ElfW(Phdr) *segment = &module->dlpi_phdr[index];
        uintptr_t start = module->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_LOAD && place->address - start < segment->p_memsz) {
            place->module = module->dlpi_name;
            place->bias = module->dlpi_addr;
            return 1;
        }
    }
    return 0;
}

static struct place place_of(uintptr_t address) {
    struct place place = {address, NULL, 0};
    dl_iterate_phdr(match_module, &place);
    return place;
}

static _Unwind_Reason_Code add_frame(struct _Unwind_Context *context, void *growing) {
    struct stack *stack = growing;
    uintptr_t after_call = _Unwind_GetIP(context);
    if (after_call)
        stack->frames[stack->depth++] = after_call - 1;
    return stack->depth < MOST_FRAMES ? _URC_NO_REASON : _URC_END_OF_STACK;
}

static void begin_report(const char *headline) {
    /* The path and the mode are those with which sanitizers open their logs. */
    if (has_statewalk)
        report_fd = (int)syscall(SYS_open, "/dev/statewalk-report.harness", O_WRONLY, 0660);
    say("ERROR: statewalk: ");
    say(headline);
}

__attribute__((noreturn)) static void end_report(const char *kind, const struct stack *stack) {
    static char program[4096];
    syscall(SYS_readlink, "/proc/self/exe", program, sizeof program - 1);
    for (size_t index = 0; index < stack->depth; index++) {
        struct place place = place_of(stack->frames[index]);
        if (!place.module)
            break;
        say("\n    #");
        say_number(index, 10);
        say(" 0x");
        say_number(place.address, 16);
        say("  (");
        say(place.module[0] ? place.module : program);
        say("+0x");
        say_number(place.address - place.bias, 16);
        say(")");
    }
    say("\n\nSUMMARY: statewalk: ");
    say(kind);
    say("\n");
    _exit(1);
}
