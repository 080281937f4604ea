// The library that dlopen.c loads.

#include "../puzzle.h"

PLANTED const char *plugin_handle(const char *message, size_t length) {
    (void)length;
    if (starts_with(message, "PLUGIN"))
        OVERFLOW_THE_HEAP();
    return "ok\n";
}
