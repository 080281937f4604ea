// A table of names has room for 999. A name that it has already takes none.
// expect: global-buffer-overflow in store
// runs: 3000
// needs: repetition
// seed: send "PUT name 1"

#include "puzzle.h"

static uint32_t keys[999];
static size_t count;

PLANTED static void store(uint32_t key) {
    for (size_t i = 0; i < count; i++)
        if (keys[i] == key)
            return;
    keys[count++] = key;
}

static const char *handle(const char *message, size_t length) {
    (void)length;
    if (!starts_with(message, "PUT "))
        return "what?\n";
    store(hash_of(message + 4, strcspn(message + 4, " ")));
    return "ok\n";
}

int main(void) { serve(handle); }
