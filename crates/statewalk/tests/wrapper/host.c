// Answers the shim's system call on the real kernel, by trapping it with seccomp. It is compiled
// without instrumentation, and with the numbers of abi.rs as macros.

#define _GNU_SOURCE
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <ucontext.h>
#include <unistd.h>

static union {
    struct {
        int64_t fuel;
        uint32_t log_comparisons;
    };
    char bytes[CONTROL_SIZE];
} control = {.fuel = INT64_MAX};

static int modules, yields;
volatile int yielded;

static void answer(int signal_number, siginfo_t *info, void *context) {
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    (void)signal_number, (void)info;
    registers[REG_RAX] = registers[REG_RDI] == HELLO ? (greg_t)&control : 0;
    if (registers[REG_RDI] == COUNTERS && registers[REG_RSI] < registers[REG_RDX])
        modules++;
    if (registers[REG_RDI] == OUT_OF_FUEL) {
        control.fuel = 1000;
        yields++;
        yielded = 1;
    }
}

static void install(void) {
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, CALL, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRAP),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
    sigaction(SIGSYS, &(struct sigaction){.sa_sigaction = answer, .sa_flags = SA_SIGINFO}, NULL);
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter);
}

// Before the constructors of any module.
__attribute__((section(".preinit_array"), used)) static void (*const installer)(void) = install;

void exercise(void);

// With an argument, comparisons are logged.
int main(int argc, char **argv) {
    (void)argv;
    alarm(60);
    control.fuel = 1000;
    control.log_comparisons = argc > 1;
    exercise();
    control.log_comparisons = 0;
    FILE *file = fopen("control", "w");
    fwrite(&control, CONTROL_SIZE, 1, file);
    fclose(file);
    printf("%d modules, %d yields, %ld fuel\n", modules, yields, (long)control.fuel);
}
