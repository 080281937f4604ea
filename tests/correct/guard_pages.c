// Reserves 16 GiB with no access, and opens each page in a handler when it is first touched.
// seed: send "PUT 1"; send "PUT 4000000"
#include "correct.h"

#include <sys/mman.h>

enum { PAGE = 4096, PAGES = 1 << 22 };
static volatile char *arena;

static void open_page(int signal, siginfo_t *info, void *context) {
    (void)signal, (void)context;
    uintptr_t page = (uintptr_t)info->si_addr / PAGE * PAGE;
    if (mprotect((void *)page, PAGE, PROT_READ | PROT_WRITE) != 0)
        _exit(1);
}

static void talk(int connection) {
    for (char line[64]; hear(connection, line); say(connection, "ok\n"))
        if (starts_with(line, "PUT "))
            arena[strtoul(line + 4, NULL, 10) % PAGES * PAGE] = 1;
}

int main(void) {
    arena = mmap(NULL, (size_t)PAGES * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = open_page, .sa_flags = SA_SIGINFO}, NULL);
    serve_in_turn(talk);
}
