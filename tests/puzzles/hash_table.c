// A command that is looked up by its hash, and never compared as a string.
// expect: heap-buffer-overflow in defragment
// runs: 10000
// needs: words

#include "puzzle.h"

static const char *greet(void) { return "hello\n"; }

PLANTED static const char *defragment(void) {
    OVERFLOW_THE_HEAP();
    return "done\n";
}

enum { SLOTS = 61 };
static struct {
    uint32_t hash;
    const char *(*run)(void);
} table[SLOTS];

__attribute__((noinline)) static void add(const char *name, const char *(*run)(void)) {
    uint32_t hash = hash_of(name, strlen(name));
    table[hash % SLOTS].hash = hash;
    table[hash % SLOTS].run = run;
}

static const char *handle(const char *message, size_t length) {
    (void)length;
    uint32_t hash = hash_of(message, strcspn(message, " \r\n"));
    return table[hash % SLOTS].hash == hash ? table[hash % SLOTS].run() : "unknown\n";
}

int main(void) {
    add("HELLO", greet);
    add("DEFRAGMENT", defragment);
    serve(handle);
}
