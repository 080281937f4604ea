/* Handlers, masks, alternate stacks and interrupted calls. It ends by aborting. */
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>
#include <ucontext.h>

#include "show.h"

static volatile int last, code, count, value, on_other_stack, was_blocked;
static char other_stack[1 << 16];
static char *guarded;
static int ends[2];

static int is_blocked(int signal) {
  sigset_t set;
  sigprocmask(SIG_BLOCK, NULL, &set);
  return sigismember(&set, signal);
}

static void note(int signal, siginfo_t *info, void *context) {
  last = signal, code = info->si_code, count++, value = info->si_value.sival_int;
  on_other_stack = (char *)&context > other_stack && (char *)&context < other_stack + sizeof other_stack;
  was_blocked = is_blocked(signal);
}

static void feed(int signal, siginfo_t *info, void *context) {
  note(signal, info, context);
  if (write(ends[1], "x", 1) != 1) _exit(9);
}

static void mend(int signal, siginfo_t *info, void *context) {
  note(signal, info, context);
  value = (char *)info->si_addr - guarded;
  mprotect(guarded, 4096, PROT_READ | PROT_WRITE);
}

static void skip(int signal, siginfo_t *info, void *context) {
  note(signal, info, context);
  ((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP] += 2;
}

static void last_words(int signal, siginfo_t *info, void *context) {
  note(signal, info, context);
  SHOW(last);
}

static int handle(int signal, void (*handler)(int, siginfo_t *, void *), int flags) {
  return sigaction(signal, &(struct sigaction){.sa_sigaction = handler, .sa_flags = SA_SIGINFO | flags}, NULL);
}

static void soon(void) { setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 50000}, NULL); }

static void *wait_for_signal(void *set) {
  int signal;
  sigwait(set, &signal);
  return (void *)(long)signal;
}

int main(void) {
  sigset_t set, none, pending;
  char byte;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, NULL);
  SHOW(handle(SIGKILL, note, 0));
  SHOW(syscall(SYS_rt_sigaction, 65, NULL, NULL, 8));
  SHOW(syscall(SYS_rt_sigaction, SIGUSR1, BAD, NULL, 8));
  SHOW(syscall(SYS_rt_sigprocmask, SIG_BLOCK, &none, NULL, 4));
  SHOW(syscall(SYS_rt_sigprocmask, 7, &none, NULL, 8));
  SHOW(kill(getpid(), 99));
  SHOW(kill(getpid(), 0));
  SHOW(raise(SIGCHLD));

  handle(SIGUSR1, note, 0);
  SHOW(raise(SIGUSR1));
  printf("%d %d %d %d\n", last, code, was_blocked, is_blocked(SIGUSR1));
  handle(SIGUSR1, note, SA_NODEFER | SA_RESETHAND);
  SHOW(kill(getpid(), SIGUSR1));
  printf("%d %d %d\n", code, was_blocked, signal(SIGUSR1, SIG_IGN) == SIG_DFL);

  handle(SIGUSR1, note, 0);
  handle(SIGRTMIN, note, 0);
  sigemptyset(&set), sigaddset(&set, SIGUSR1), sigaddset(&set, SIGRTMIN);
  sigprocmask(SIG_BLOCK, &set, NULL);
  count = 0;
  for (int i = 0; i < 3; i++) kill(getpid(), SIGUSR1), sigqueue(getpid(), SIGRTMIN, (union sigval){.sival_int = i});
  sigpending(&pending);
  SHOW(sigismember(&pending, SIGUSR1));
  siginfo_t info;
  SHOW(sigtimedwait(&set, &info, &(struct timespec){0, 0}));
  SHOW(sigwaitinfo(&set, &info) == SIGRTMIN && info.si_value.sival_int == 0 && info.si_pid == getpid());
  SHOW(sigsuspend(&none));
  SHOW(is_blocked(SIGRTMIN));
  sigprocmask(SIG_UNBLOCK, &set, NULL);
  printf("%d %d\n", count, value);
  sigprocmask(SIG_BLOCK, &set, NULL);
  SHOW(sigtimedwait(&set, NULL, &(struct timespec){0, 1000000}));
  pthread_t thread;
  void *result;
  pthread_create(&thread, NULL, wait_for_signal, &set);
  kill(getpid(), SIGUSR1);
  pthread_join(thread, &result);
  SHOW(result);

  SHOW(sigaltstack(&(stack_t){.ss_sp = other_stack, .ss_size = 10}, NULL));
  SHOW(sigaltstack(&(stack_t){.ss_sp = other_stack, .ss_size = sizeof other_stack, .ss_flags = 64}, NULL));
  SHOW(sigaltstack(&(stack_t){.ss_sp = other_stack, .ss_size = sizeof other_stack}, NULL));
  handle(SIGUSR2, note, SA_ONSTACK);
  raise(SIGUSR2);
  SHOW(on_other_stack);

  SHOW(pipe(ends));
  handle(SIGALRM, feed, SA_RESTART);
  soon();
  SHOW(read(ends[0], &byte, 1));
  handle(SIGALRM, note, 0);
  soon();
  SHOW(read(ends[0], &byte, 1));
  handle(SIGALRM, note, SA_RESTART);
  struct timespec left;
  soon();
  SHOW(nanosleep(&(struct timespec){50, 0}, &left));
  SHOW(left.tv_sec > 40 && left.tv_sec < 50);
  soon();
  SHOW(pause());

  handle(SIGPIPE, note, 0);
  close(ends[0]);
  SHOW(write(ends[1], "x", 1));
  SHOW(last);

  guarded = mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  handle(SIGSEGV, mend, 0);
  long kept_rcx = 11;
  double kept_xmm = 2.5;
  __asm__ volatile("movb $5, 9(%2)" : "+c"(kept_rcx), "+x"(kept_xmm) : "r"(guarded) : "memory");
  printf("%d %d %d %d %ld %g\n", last, code, value, guarded[9], kept_rcx, kept_xmm);
  handle(SIGILL, skip, 0);
  __asm__ volatile("ud2");
  printf("%d %d\n", last, code);
  handle(SIGFPE, skip, 0);
  __asm__ volatile("xor %%ecx, %%ecx; div %%ecx" ::: "eax", "ecx", "edx");
  printf("%d %d\n", last, code);

  setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
  handle(SIGABRT, last_words, 0);
  abort();
}
