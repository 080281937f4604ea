// A plugin for plugins.c, with a call to a function that nothing defines.
#include <stddef.h>

const char *extra(const char *message);

const char *answer(const char *message, size_t length) {
    return length > 100 ? extra(message) : "without the extra\n";
}
