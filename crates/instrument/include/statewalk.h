/* Tells statewalk about states that it does not find by itself.
 *
 * `statewalk build` puts this header on the include path. In any other build, each macro only
 * evaluates its arguments, so a copy can stay in a project. */

#ifndef STATEWALK_H
#define STATEWALK_H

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
