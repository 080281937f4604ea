/* Tells statewalk about states that it does not find by itself, and about flights in memory.
 *
 * `statewalk build` puts this header on the include path. In any other build, each annotation only
 * evaluates its arguments, so a copy can stay in a project. */

#ifndef STATEWALK_H
#define STATEWALK_H

#include <stddef.h>

/* These two work in any build, so a peer needs no instrumentation. Each makes a system call that
 * Linux does not have, and so does nothing outside statewalk. */

static __inline__ void statewalk_call_(long request, size_t first, size_t second, size_t third) {
#if defined(__x86_64__) && defined(__linux__) && defined(__GNUC__)
    long number = 0x5357;
    __asm__ __volatile__("movq %5, %%r10; syscall"
                         : "=a"(number)
                         : "0"(number), "D"(request), "S"(first), "d"(second), "r"(third)
                         : "rcx", "r10", "r11", "memory");
#else
    (void)request, (void)first, (void)second, (void)third;
#endif
}

/* MSan does not see what statewalk writes. */
#if defined(__has_feature)
#if __has_feature(memory_sanitizer)
#include <sanitizer/msan_interface.h>
#define STATEWALK_WRITTEN_(start, size) __msan_unpoison(start, size)
#endif
#endif
#ifndef STATEWALK_WRITTEN_
#define STATEWALK_WRITTEN_(start, size) ((void)0)
#endif

/* Marks a flight: statewalk takes a snapshot here, and may change the `*length` bytes in `buffer`
 * to at most `capacity` others. A flight of more than 1 MiB is left as it is. */
static __inline__ void statewalk_flight(void *buffer, size_t *length, size_t capacity) {
    size_t before = *length;
    statewalk_call_(3, (size_t)buffer, (size_t)length, capacity);
    if (*length > before)
        STATEWALK_WRITTEN_((char *)buffer + before, *length - before);
}

/* Says how far the conversation has come, for `--progress reported`. More is better. */
static __inline__ void statewalk_progress(size_t value) { statewalk_call_(5, value, 0, 0); }

#ifdef __STATEWALK__

#ifdef __cplusplus
extern "C" {
#endif
void __statewalk_note(int kind, const char *name, long value);
long __statewalk_distance(long a, long b);
long __statewalk_common_prefix(const char *a, const char *b);
#ifdef __cplusplus
}
#endif

#define STATEWALK_NOTE_(kind, name, value) __statewalk_note(kind, name, (long)(value))
#define STATEWALK_DISTANCE_(a, b) __statewalk_distance((long)(a), (long)(b))
#define STATEWALK_BITS_(a, b) __builtin_popcountl((unsigned long)(a) ^ (unsigned long)(b))
#define STATEWALK_PREFIX_(a, b) __statewalk_common_prefix((const char *)(a), (const char *)(b))

#else

#define STATEWALK_NOTE_(kind, name, value) ((void)(name), (void)(value))
#define STATEWALK_DISTANCE_(a, b) ((void)(a), (b))
#define STATEWALK_BITS_(a, b) ((void)(a), (b))
#define STATEWALK_PREFIX_(a, b) ((void)(a), (b))

#endif

/* An annotation is named by its place and its text. */
#define STATEWALK_TEXT_(x) #x
#define STATEWALK_LINE_(line) STATEWALK_TEXT_(line)
#define STATEWALK_HERE_(text) __FILE__ ":" STATEWALK_LINE_(__LINE__) ":" text

/* Says that the variable called `name`, a string constant, now has `value`. */
#define statewalk_state(name, value) STATEWALK_NOTE_(1, name, value)

/* IJON's annotations. */

/* Each value of x is a feature: once, or with how often a step has it. */
#define IJON_SET(x) STATEWALK_NOTE_(2, STATEWALK_HERE_(#x), x)
#define IJON_INC(x) STATEWALK_NOTE_(3, STATEWALK_HERE_(#x), x)

/* The conversation with the best value is kept and favoured. */
#define IJON_MAX(x) STATEWALK_NOTE_(4, STATEWALK_HERE_(#x), x)
#define IJON_MIN(x) STATEWALK_NOTE_(5, STATEWALK_HERE_(#x), x)

/* So is the one with the smallest difference, the fewest differing bits, the longest common prefix. */
#define IJON_DIST(a, b) STATEWALK_NOTE_(5, STATEWALK_HERE_(#a), STATEWALK_DISTANCE_(a, b))
#define IJON_CMP(a, b) STATEWALK_NOTE_(5, STATEWALK_HERE_(#a), STATEWALK_BITS_(a, b))
#define IJON_STRDIST(a, b) STATEWALK_NOTE_(4, STATEWALK_HERE_(#a), STATEWALK_PREFIX_(a, b))

/* Edges count anew in each context. These flip its bits, or shift a byte into its 32 bits. */
#define ijon_xor_state(n) STATEWALK_NOTE_(6, "ijon_xor_state", n)
#define ijon_push_state(n) STATEWALK_NOTE_(7, "ijon_push_state", n)
#define IJON_STATE(n) ijon_xor_state(n)

#endif
