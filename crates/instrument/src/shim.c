/* The callbacks of SanitizerCoverage, and wrappers for libc's comparison functions.
 *
 * Each executable and shared library gets a private copy, so a callback is a direct call. The shim
 * calls no library function of its own accord: that could change errno or re-enter a wrapper. */

#include <stddef.h>
#include <stdint.h>

#define HIDDEN __attribute__((visibility("hidden")))
#define SLOW __attribute__((noinline))
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define CALLER ((uint32_t)(uintptr_t)__builtin_return_address(0))

/* These mirror abi.rs. */
enum { CALL = 0x5357, VERSION = 1 };
enum { HELLO, COUNTERS, OUT_OF_FUEL };
enum { INTEGER, CONSTANT, MEMORY, STRING, SEARCH };
enum { COMPARISON_CAPACITY = 4096, OPERAND_CAPACITY = 32, SITE_SLOTS = 4096 };
enum { STATE_CAPACITY = 16384, ALLOWANCE_SLOTS = 65536 };
enum { ASSIGNED = 0, SGFUZZ = 8, PLACED = 9 };

struct comparison {
    uint32_t site;
    uint16_t kind;
    uint8_t lengths[2];
    uint8_t operands[2][OPERAND_CAPACITY];
};

struct logged_state {
    uint64_t key;
    int64_t value;
    uint64_t source;
};

struct head {
    int64_t fuel;
    uint32_t log_comparisons;
    uint32_t comparison_count;
};

struct control {
    struct head head;
    uint8_t site_counts[SITE_SLOTS];
    struct comparison comparisons[COMPARISON_CAPACITY];
    uint8_t allowances[ALLOWANCE_SLOTS];
    uint64_t state_count;
    struct logged_state states[STATE_CAPACITY];
};

/* How many different comparisons one site may log in a step. A site that sees many integers is
 * most often a loop counter, and one that sees many strings is most often a table of keywords. */
enum { INTEGERS_PER_SITE = 24, STRINGS_PER_SITE = 255 };
/* A switch logs all its cases for each value, so it gets fewer values. */
enum { VALUES_PER_SWITCH = 6, CASES_PER_SWITCH = 256 };

enum { PAGE = 4096 };

/* Outside statewalk nothing is logged, so only the head is ever touched. */
static struct head alone = {.fuel = INT64_MAX};
static struct head *head = &alone;

static inline long call(long request, long first, long second) {
    long result;
    __asm__ volatile("syscall"
                     : "=a"(result)
                     : "a"((long)CALL), "D"(request), "S"(first), "d"(second)
                     : "rcx", "r11", "memory");
    return result;
}

HIDDEN void __sanitizer_cov_8bit_counters_init(char *start, char *end) {
    /* Every object file's constructor passes the counters of the whole module. Go passes its own
     * after those. */
    static char *announced;
    if (announced == start)
        return;
    announced = start;
    long control = call(HELLO, VERSION, 0);
    if (control <= 0)
        return;
    head = (struct head *)control;
    call(COUNTERS, (long)start, (long)end);
}

HIDDEN int __statewalk_is_present(void) { return call(HELLO, VERSION, 0) > 0; }

/* The wrapper makes this LeakSanitizer's defaults, or a leak would fail a tool that a build runs. */
#ifdef __clang__ /* gcc has the runtime in a library, which must be able to see this. */
HIDDEN
#endif
const char *__statewalk_leak_options(void) { return "detect_leaks=0"; }

/* States. None of these takes fuel, so watching a variable does not change what the target does. */

static inline int log_state(uint64_t source, uint64_t key, long value) {
    struct control *control = (struct control *)head;
    if (head == &alone || control->state_count >= STATE_CAPACITY)
        return 0;
    control->states[control->state_count++] = (struct logged_state){key, value, source};
    return 1;
}

/* Every instrumented assignment comes here, and for most the allowance is 0. */
static inline uint8_t *allowance_of(uint64_t key) {
    if (head == &alone)
        return NULL;
    uint8_t *allowance = &((struct control *)head)->allowances[(key >> 32) % ALLOWANCE_SLOTS];
    return UNLIKELY(*allowance) ? allowance : NULL;
}

HIDDEN long __statewalk_state(uint64_t key, long value) {
    uint8_t *allowance = allowance_of(key);
    if (allowance)
        *allowance -= log_state(ASSIGNED, key, value);
    return value;
}

/* The low byte of `bits` is the width of the variable, or 0 if its place is not known, with 0x80 if
 * `value` is the one before the assignment. The rest is the variable's distance from `address`, in
 * bits. The shim never follows that address, which may be bad. */
HIDDEN long __statewalk_store(uint64_t key, long value, uint64_t address, uint64_t bits) {
    uint8_t *allowance = allowance_of(key);
    if (allowance) {
        uint64_t width = bits & 0xff, offset = bits >> 8;
        uint64_t place = (address + offset / 8) << 16 | offset % 8 << 12 | width << 4 | PLACED;
        *allowance -= log_state(width ? place : ASSIGNED, key, value);
    }
    return value;
}

HIDDEN void __statewalk_note(int kind, const char *name, long value) {
    log_state((uint64_t)kind, (uintptr_t)name, value);
}

HIDDEN __attribute__((weak)) void __sfuzzer_instrument(uint32_t site, uint32_t value) {
    log_state(SGFUZZ, site, value);
}

/* These two are here rather than in the header so that they add no edges. */
HIDDEN long __statewalk_distance(long a, long b) {
    uint64_t distance = a > b ? (uint64_t)a - (uint64_t)b : (uint64_t)b - (uint64_t)a;
    return distance > INT64_MAX ? INT64_MAX : (long)distance;
}

HIDDEN long __statewalk_common_prefix(const char *a, const char *b) {
    long length = 0;
    while (a[length] && a[length] == b[length])
        length++;
    return length;
}

/* The log */

static inline uint64_t mix(uint64_t hash, uint64_t value) {
    hash = (hash ^ value) * 0x9e3779b97f4a7c15;
    return hash ^ hash >> 32;
}

/* Whether a site may log operands with this hash. The first half of the table counts by site. The
 * second holds fingerprints, so that repeats do not use up a site's share. */
static int admit(uint32_t site, uint64_t operands, unsigned share) {
    enum { HALF = SITE_SLOTS / 2 };
    uint8_t *table = ((struct control *)head)->site_counts;
    uint64_t hash = mix(0, site);
    uint8_t *count = &table[hash % HALF];
    if (*count >= share)
        return 0;
    hash = mix(hash, operands);
    uint8_t *seen = &table[HALF + hash % HALF];
    uint8_t fingerprint = (uint8_t)(1 + (hash >> 32) % 255);
    if (*seen == fingerprint)
        return 0;
    *seen = fingerprint;
    ++*count;
    return 1;
}

static void append(uint32_t site, uint16_t kind, const void *a, size_t a_length, const void *b,
                   size_t b_length) {
    uint32_t index = head->comparison_count;
    if (index >= COMPARISON_CAPACITY)
        return;
    struct comparison *entry = &((struct control *)head)->comparisons[index];
    entry->site = site;
    entry->kind = kind;
    entry->lengths[0] = (uint8_t)a_length;
    entry->lengths[1] = (uint8_t)b_length;
    for (size_t i = 0; i < OPERAND_CAPACITY; i++) {
        entry->operands[0][i] = i < a_length ? ((const uint8_t *)a)[i] : 0;
        entry->operands[1][i] = i < b_length ? ((const uint8_t *)b)[i] : 0;
    }
    head->comparison_count = index + 1;
}

/* Integers */

/* Takes one unit of fuel. Returns whether there is more to do. */
static inline int burn(void) {
    struct head *now = head;
    return (--now->fuel <= 0) | (now->log_comparisons != 0);
}

/* Gives up the processor if that is due. Returns whether to log. */
static inline int refuel(void) {
    if (head->fuel <= 0)
        call(OUT_OF_FUEL, 0, 0);
    return head->log_comparisons != 0;
}

/* For a comparison that is not logged. */
HIDDEN void __statewalk_burn(void) {
    if (UNLIKELY(burn()))
        refuel();
}

SLOW static void __sanitizer_log_integers(uint64_t a, uint64_t b, uint32_t site, uint16_t kind,
                                          size_t size) {
    if (refuel() && a != b && admit(site, mix(mix(0, a), b), INTEGERS_PER_SITE))
        append(site, kind, &a, size, &b, size);
}

#define TRACE(name, type, kind)                                                                    \
    HIDDEN void __sanitizer_cov_trace_##name(type a, type b) {                                     \
        if (UNLIKELY(burn()))                                                                      \
            __sanitizer_log_integers(a, b, CALLER, kind, sizeof a);                                \
    }

TRACE(cmp1, uint8_t, INTEGER)
TRACE(cmp2, uint16_t, INTEGER)
TRACE(cmp4, uint32_t, INTEGER)
TRACE(cmp8, uint64_t, INTEGER)
TRACE(const_cmp1, uint8_t, CONSTANT)
TRACE(const_cmp2, uint16_t, CONSTANT)
TRACE(const_cmp4, uint32_t, CONSTANT)
TRACE(const_cmp8, uint64_t, CONSTANT)

/* `table` is the number of cases, the value's width in bits, and then the cases. */
SLOW static void __sanitizer_log_switch(uint64_t value, const uint64_t *table, uint32_t site) {
    if (!refuel() || !admit(site, mix(0, value), VALUES_PER_SWITCH))
        return;
    size_t size = table[1] <= 8 ? 1 : table[1] <= 16 ? 2 : table[1] <= 32 ? 4 : 8;
    for (uint64_t i = 0; i < table[0] && i < CASES_PER_SWITCH; i++)
        if (table[2 + i] != value)
            append(site, CONSTANT, &table[2 + i], size, &value, size);
}

HIDDEN void __sanitizer_cov_trace_switch(uint64_t value, const uint64_t *table) {
    if (UNLIKELY(burn()))
        __sanitizer_log_switch(value, table, CALLER);
}

/* Strings and memory */

/* The linker puts a module's constants between these two. */
extern const uint8_t __ehdr_start[] HIDDEN __attribute__((weak));
extern const uint8_t _DYNAMIC[] HIDDEN __attribute__((weak));

static inline int is_constant(const uint8_t *start) {
    uintptr_t address = (uintptr_t)start;
    return __ehdr_start && address >= (uintptr_t)__ehdr_start && address < (uintptr_t)_DYNAMIC;
}

/* How much to log from `start`, given that the real function has read up to `known`. It may have
 * stopped there in a buffer with no terminator, so the next page is off limits, unless the operand
 * is one of the module's constants. */
static size_t extent(const uint8_t *start, const uint8_t *known, size_t limit, int terminated) {
    uintptr_t address = (uintptr_t)start;
    size_t readable = ((uintptr_t)known | (PAGE - 1)) + 1 - address;
    if (!is_constant(start) && limit > readable)
        limit = readable;
    size_t length = 0;
    while (length < limit && length < OPERAND_CAPACITY && (!terminated || start[length]))
        length++;
    return length;
}

static void log_bytes(uint32_t site, uint16_t kind, const uint8_t *a, size_t a_length,
                      const uint8_t *b, size_t b_length) {
    uint64_t hash = a_length;
    for (size_t i = 0; i < a_length; i++)
        hash = mix(hash, a[i]);
    for (size_t i = 0; i < b_length; i++)
        hash = mix(hash, b[i]);
    if (admit(site, hash, STRINGS_PER_SITE))
        append(site, kind, a, a_length, b, b_length);
}

static inline uint8_t fold(uint8_t byte, int any_case) {
    return any_case && byte >= 'A' && byte <= 'Z' ? byte | 0x20 : byte;
}

static void log_difference(uint32_t site, uint16_t kind, const void *first, const void *second,
                           size_t limit, int any_case) {
    const uint8_t *a = first, *b = second;
    int terminated = kind == STRING;
    size_t at = 0;
    while (at + 1 < limit && fold(a[at], any_case) == fold(b[at], any_case) && (!terminated || a[at]))
        at++;
    /* Of long operands, log the part that differs. */
    size_t skip = at < OPERAND_CAPACITY ? 0 : at - OPERAND_CAPACITY / 2;
    size_t a_length = extent(a + skip, a + at, limit - skip, terminated);
    size_t b_length = extent(b + skip, b + at, limit - skip, terminated);
    if (!terminated)
        a_length = b_length = a_length < b_length ? a_length : b_length;
    log_bytes(site, kind, a + skip, a_length, b + skip, b_length);
}

/* C++ compares strings over the shorter length, so a keyword may be longer than `length`. */
static void log_longer_constant(uint32_t site, const uint8_t *a, const uint8_t *b, size_t length) {
    const uint8_t *constant = is_constant(a) ? a : b, *other = constant == a ? b : a;
    size_t whole = is_constant(constant) ? extent(constant, constant, SIZE_MAX, 1) : 0;
    if (length > 0 && whole > length && whole < OPERAND_CAPACITY)
        log_bytes(site, STRING, other, extent(other, other, length, 0), constant, whole);
}

static void log_search(uint32_t site, const void *haystack, size_t haystack_limit,
                       const void *needle, size_t needle_limit, int terminated) {
    /* memmem reads nothing when the needle cannot fit, so its lengths are taken on trust only as
     * far as the first page of each. */
    log_bytes(site, SEARCH, haystack, extent(haystack, haystack, haystack_limit, terminated), needle,
              extent(needle, needle, needle_limit, terminated));
}

/* Go's libFuzzer mode calls these two. It passes copies of its strings, with a terminator. */
HIDDEN __attribute__((weak)) void __sanitizer_cov_pcs_init(const uintptr_t *start, const uintptr_t *end) {
    (void)start, (void)end;
}

HIDDEN __attribute__((weak)) void __sanitizer_weak_hook_strcmp(void *site, const char *a, const char *b,
                                                               int result) {
    if (UNLIKELY(burn()) && refuel() && result && a && b)
        log_bytes((uint32_t)(uintptr_t)site, STRING, (const uint8_t *)a, extent((const uint8_t *)a, (const uint8_t *)a, SIZE_MAX, 1),
                  (const uint8_t *)b, extent((const uint8_t *)b, (const uint8_t *)b, SIZE_MAX, 1));
}

/* The linker's --wrap sends a module's calls here. The real function goes first, so a sanitizer
 * checks the operands before the shim reads them. With the log off the call is a jump and leaves no
 * frame; with it on, the frame is named like a sanitizer's own. The wrappers are weak because a
 * project's tests may wrap the same functions. */
#ifdef __clang__
#define WRAPPER HIDDEN __attribute__((weak))
#else
/* gcc's ASan gives libc's functions no versions. ld then also wraps the calls of a shared library
 * that it links against, and refuses to if the wrapper is hidden. */
#define WRAPPER __attribute__((visibility("protected"), weak))
#endif
#define LIST(...) __VA_ARGS__
#define WRAP(type, name, parameters, arguments, log)                                               \
    type __real_##name(LIST parameters);                                                           \
    SLOW static type __sanitizer_log_##name(LIST parameters, uint32_t site) {                      \
        type result = __real_##name(LIST arguments);                                               \
        log;                                                                                       \
        return result;                                                                             \
    }                                                                                              \
    WRAPPER type __wrap_##name(LIST parameters) {                                                  \
        if (UNLIKELY(head->log_comparisons))                                                       \
            return __sanitizer_log_##name(LIST arguments, CALLER);                                 \
        return __real_##name(LIST arguments);                                                      \
    }

#define WRAP_BOUNDED(name, kind, any_case)                                                         \
    WRAP(int, name, (const void *a, const void *b, size_t n), (a, b, n),                           \
         if (result) log_difference(site, kind, a, b, n, any_case);                                \
         if (kind == MEMORY) log_longer_constant(site, a, b, n))
#define WRAP_UNBOUNDED(name, any_case)                                                             \
    WRAP(int, name, (const char *a, const char *b), (a, b),                                        \
         if (result) log_difference(site, STRING, a, b, SIZE_MAX, any_case))
#define WRAP_SEARCH(name)                                                                          \
    WRAP(char *, name, (const char *a, const char *b), (a, b),                                     \
         if (!result) log_search(site, a, SIZE_MAX, b, SIZE_MAX, 1))

WRAP_BOUNDED(memcmp, MEMORY, 0)
WRAP_BOUNDED(bcmp, MEMORY, 0)
WRAP_BOUNDED(strncmp, STRING, 0)
WRAP_BOUNDED(strncasecmp, STRING, 1)
WRAP_UNBOUNDED(strcmp, 0)
WRAP_UNBOUNDED(strcasecmp, 1)
WRAP_SEARCH(strstr)
WRAP_SEARCH(strcasestr)
WRAP(void *, memmem, (const void *a, size_t a_length, const void *b, size_t b_length),
     (a, a_length, b, b_length), if (!result) log_search(site, a, a_length, b, b_length, 0))

/* libstdc++ compiles std::string::compare into itself, out of reach of the wrappers above. These
 * stand in for it, rather than call it, because a C program does not link that library. */
struct string {
    const uint8_t *bytes;
    size_t length;
};

size_t strlen(const char *text);

static inline int __sanitizer_compare_strings(uint32_t site, const struct string *a, struct string b) {
    int result = __real_memcmp(a->bytes, b.bytes, a->length < b.length ? a->length : b.length);
    if (result == 0) {
        ptrdiff_t longer = (ptrdiff_t)(a->length - b.length);
        result = longer > INT32_MAX ? INT32_MAX : longer < INT32_MIN ? INT32_MIN : (int)longer;
    }
    if (UNLIKELY(head->log_comparisons) && result)
        log_bytes(site, STRING, a->bytes, extent(a->bytes, a->bytes, a->length, 0), b.bytes,
                  extent(b.bytes, b.bytes, b.length, 0));
    return result;
}

#define STRING_COMPARE(overload)                                                                   \
    HIDDEN __attribute__((weak)) int                                                               \
        __wrap__ZNKSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE7compare##overload

STRING_COMPARE(EPKc)(const struct string *a, const char *b) {
    return __sanitizer_compare_strings(CALLER, a, (struct string){(const uint8_t *)b, strlen(b)});
}

STRING_COMPARE(ERKS4_)(const struct string *a, const struct string *b) {
    return __sanitizer_compare_strings(CALLER, a, *b);
}
