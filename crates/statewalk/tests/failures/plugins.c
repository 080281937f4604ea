// A server that loads ./plugin.so lazily, and has it answer.
#include "puzzle.h"

#include <dlfcn.h>

static const char *handle(const char *message, size_t length) {
    void *plugin = dlopen("./plugin.so", RTLD_LAZY);
    return plugin ? ((handler *)dlsym(plugin, "answer"))(message, length) : dlerror();
}

int main(void) { serve(handle); }
