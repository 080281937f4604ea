// Runs a libFuzzer harness, or honggfuzz's netdriver, in AFL++'s persistent mode.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <sched.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
// It comes with the netdriver.
__attribute__((weak)) bool nsIfaceUp(const char *name);

__AFL_FUZZ_INIT();

int main(int argc, char **argv) {
    // AFL++ must know every module before it forks.
    char *modules = strdup(getenv("BENCH_MODULES") ? getenv("BENCH_MODULES") : "");
    for (char *path = strtok(modules, ":"); path; path = strtok(NULL, ":"))
        dlopen(path, RTLD_LAZY | RTLD_GLOBAL);
    if (!nsIfaceUp) LLVMFuzzerInitialize(&argc, &argv);
    __AFL_INIT();
    // A server's thread would not survive the fork. The copy that logs comparisons needs the same
    // port, so each gets a network.
    if (nsIfaceUp) {
        if (unshare(CLONE_NEWNET) != 0 || !nsIfaceUp("lo")) return 2;
        LLVMFuzzerInitialize(&argc, &argv);
    }
    const uint8_t *input = __AFL_FUZZ_TESTCASE_BUF;
    while (__AFL_LOOP(1000000))
        LLVMFuzzerTestOneInput(input, __AFL_FUZZ_TESTCASE_LEN);
    _exit(0);
}
