/* Throws std::bad_alloc for a request that is refused. A sanitizer's operator new never throws: it
 * ends the program, though that may be ready to catch the exception. */

#include <stdlib.h>

/* statewalk refuses no smaller request. A container throws std::length_error for a larger one. */
#define LEAST_REFUSED (32UL << 30)
#define LONGEST_STRING ((1UL << 62) - 1)

/* std::__throw_bad_alloc, which libstdc++ and libc++ both have. */
__attribute__((weak)) void _ZSt17__throw_bad_allocv(void);

static inline void throw_if_refused(size_t size) {
    if (size <= LEAST_REFUSED || !_ZSt17__throw_bad_allocv)
        return;
    void *block = malloc(size);
    if (!block)
        _ZSt17__throw_bad_allocv();
    free(block);
}

/* The linker's --wrap sends a module's calls here. The arguments that a function lacks are passed
 * on as they are in their registers, and the call is a jump, so stacks have no frame for this. */
#define GUARD(name, linkage, size)                                                                 \
    linkage void *__real_##name(size_t, size_t, size_t, size_t, size_t);                           \
    __attribute__((weak, visibility("hidden"))) void *__wrap_##name(size_t a, size_t b, size_t c,  \
                                                                    size_t d, size_t e) {          \
        throw_if_refused(size);                                                                    \
        return __real_##name(a, b, c, d, e);                                                       \
    }

/* bad_alloc.rs appends a line with one of these for each function. */
#define GUARD_NEW(name) GUARD(name, extern, a)
#define GUARD_STRING(name, length)                                                                 \
    GUARD(name, __attribute__((weak)), length > LONGEST_STRING ? 0 : length)
