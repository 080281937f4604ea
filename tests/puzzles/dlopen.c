// The comparison and the bug are both in a library that is loaded at run time.
// expect: heap-buffer-overflow in plugin_handle
// runs: 50000
// library: libraries/plugin.c

#include "puzzle.h"

#include <dlfcn.h>

int main(int argc, char **argv) {
    char path[4096];
    (void)argc;
    snprintf(path, sizeof path, "%s.so", argv[0]);
    void *library = dlopen(path, RTLD_NOW);
    handler *handle = library ? (handler *)dlsym(library, "plugin_handle") : NULL;
    if (!handle) {
        fprintf(stderr, "%s\n", dlerror());
        return 1;
    }
    serve(handle);
}
