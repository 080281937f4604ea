/* A program's own seccomp filters and resource limits. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <ucontext.h>

#include "children.h"
#include "files.h"

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define RETURN(verdict) BPF_STMT(BPF_RET | BPF_K, verdict)
#define ALU(operation, k) BPF_STMT(BPF_ALU | BPF_##operation, k)
#define CASE(call, verdict) BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_##call, 0, 1), RETURN(verdict)
#define FILTER(...) install((struct sock_filter[]){__VA_ARGS__}, sizeof((struct sock_filter[]){__VA_ARGS__}) / 8)

static int install(struct sock_filter *code, int length) {
  return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){length, code});
}

static void trapped(int signal, siginfo_t *info, void *context) {
  printf("%d %d %d %d %x\n", signal, info->si_code, info->si_errno, info->si_syscall, info->si_arch);
  ((ucontext_t *)context)->uc_mcontext.gregs[REG_RAX] = 42;
}

static void filters(void) {
  SHOW(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
  SHOW(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, NULL));
  SHOW(syscall(SYS_seccomp, SECCOMP_SET_MODE_STRICT, 1, NULL));
  SHOW(syscall(SYS_seccomp, SECCOMP_GET_ACTION_AVAIL, 0, &(int){SECCOMP_RET_TRAP}));
  SHOW(syscall(SYS_seccomp, SECCOMP_GET_ACTION_AVAIL, 0, &(int){5}));
  SHOW(FILTER(LOAD(nr)));
  SHOW(FILTER(BPF_STMT(BPF_JMP | BPF_JA, 1), RETURN(0)));
  SHOW(FILTER(BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 64), RETURN(0)));
  SHOW(FILTER(ALU(DIV, 0), RETURN(0)));
  SHOW(FILTER(LOAD(nr), CASE(getppid, SECCOMP_RET_ERRNO | EDOM), CASE(getuid, SECCOMP_RET_TRAP | 7),
              CASE(getgid, SECCOMP_RET_TRACE), CASE(getegid, SECCOMP_RET_ERRNO), RETURN(SECCOMP_RET_ALLOW)));
  SHOW(prctl(PR_GET_SECCOMP));
  SHOW(syscall(SYS_getppid));
  SHOW(syscall(SYS_getgid));
  SHOW(syscall(SYS_getegid));
  sigaction(SIGSYS, &(struct sigaction){.sa_sigaction = trapped, .sa_flags = SA_SIGINFO}, NULL);
  SHOW(syscall(SYS_getuid));
  SHOW(FILTER(LOAD(nr), CASE(getuid, SECCOMP_RET_ERRNO | 1), BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_getppid, 1, 0), RETURN(SECCOMP_RET_ALLOW),
              LOAD(args[1]), BPF_STMT(BPF_ST, 3), LOAD(args[0]), BPF_STMT(BPF_LDX | BPF_MEM, 3), ALU(MUL | BPF_X, 0), ALU(SUB, 2),
              ALU(LSH, 3), ALU(DIV, 4), ALU(XOR, 1), ALU(AND, 31), ALU(OR, SECCOMP_RET_ERRNO), BPF_STMT(BPF_RET | BPF_A, 0)));
  SHOW(syscall(SYS_getuid));
  SHOW(end_of(CHILD(SHOW(syscall(SYS_getppid, 2, 3)))));
  SHOW(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT));
}

static void limit(int resource, rlim_t value) { SHOW(setrlimit(resource, &(struct rlimit){value, value})); }

static void limits(void) {
  int fd = open("file", O_WRONLY | O_CREAT, 0600);
  if (getuid() == 0 && setuid(54321)) puts("still root");
  limit(RLIMIT_FSIZE, 3);
  SHOW(write(fd, "12345", 5));
  SHOW(end_of(CHILD(_exit(write(fd, "4", 1)))));
  signal(SIGXFSZ, SIG_IGN);
  SHOW(ftruncate(fd, 4));
  limit(RLIMIT_NOFILE, 0);
  SHOW(dup(fd));
  SHOW(open("/dev/null", O_RDONLY));
  limit(RLIMIT_NOFILE, 1);
  limit(RLIMIT_NPROC, 0);
  SHOW(fork());
}

int main(void) {
  limit(RLIMIT_CORE, 0);
  SHOW(end_of(CHILD(limits())));
  /* A container may have a filter already, and strict mode cannot follow one. */
  pid_t child = CHILD(if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT)) raise(SIGKILL); _exit(write(1, "", 0)));
  SHOW(end_of(child));
  filters();
}
