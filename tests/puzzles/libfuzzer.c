// A libFuzzer harness whose bug needs what earlier calls left behind.
// expect: heap-use-after-free in LLVMFuzzerTestOneInput
// runs: 60000
// flags: -fsanitize=fuzzer,address

#include "puzzle.h"

static volatile char *session;
static enum { UNREADY, READY, OPENED, RELEASED } state;

int LLVMFuzzerInitialize(int *argc, char ***argv) {
    (void)argc, (void)argv;
    state = READY;
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size < 4)
        return 0;
    if (state == READY && memcmp(data, "OPEN", 4) == 0) {
        session = malloc(16);
        state = OPENED;
    } else if (state == OPENED && memcmp(data, "DROP", 4) == 0) {
        free((void *)session);
        state = RELEASED;
    } else if (state == RELEASED && memcmp(data, "POKE", 4) == 0) {
        session[0] = 1;
    }
    return 0;
}
