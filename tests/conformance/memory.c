/* mmap, munmap, mprotect, mremap, madvise and brk. */
#include <fcntl.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "show.h"

#define PAGE 4096L
#define RW (PROT_READ | PROT_WRITE)
#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS)

static sigjmp_buf back;

static void on_fault(int signal, siginfo_t *info, void *context) {
  (void)context;
  siglongjmp(back, 100 * signal + info->si_code);
}

/* The byte at an address, or 100 times the signal that reading it raises, plus its code. */
static int peek(volatile char *address) {
  int fault = sigsetjmp(back, 1);
  return fault ? fault : *address;
}

static int poke(volatile char *address, char value) {
  int fault = sigsetjmp(back, 1);
  return fault ? fault : (*address = value);
}

static void errors(char *p) {
  TRY(mmap(NULL, 0, RW, ANONYMOUS, -1, 0));
  TRY(mmap(NULL, PAGE, RW, MAP_ANONYMOUS, -1, 0));
  TRY(mmap(NULL, PAGE, RW, MAP_PRIVATE, 99, 0));
  TRY(mmap(NULL, -PAGE, RW, ANONYMOUS, -1, 0));
  TRY(mmap(NULL, 1L << 46, RW, ANONYMOUS, -1, 0));
  TRY(mmap(p + 1, PAGE, RW, ANONYMOUS | MAP_FIXED, -1, 0));
  TRY(mmap(p, PAGE, RW, ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0));
  TRY(syscall(SYS_mmap, NULL, PAGE, RW, ANONYMOUS, -1, 1));
  SHOW(munmap(p + 1, PAGE));
  SHOW(munmap(p, 0));
  SHOW(mprotect(p + 1, PAGE, RW));
  SHOW(mprotect(p, 0, PROT_NONE));
  SHOW(mprotect(p, PAGE, 0x40));
  SHOW(madvise(p + 1, PAGE, MADV_DONTNEED));
  SHOW(madvise(p, PAGE, 999));
  TRY(mremap(p + 1, PAGE, PAGE, 0));
  TRY(mremap(p, PAGE, 0, 0));
  TRY(mremap(p, PAGE, PAGE, MREMAP_FIXED, p + PAGE));
  SHOW(msync(p, PAGE, MS_SYNC | MS_ASYNC));
}

static void files(void) {
  int fd = open("/proc/self/exe", O_RDONLY);
  long size = lseek(fd, 0, SEEK_END);
  char *p = mmap(NULL, size + 2 * PAGE, RW, MAP_PRIVATE, fd, 0);
  SHOW(peek(p + 1));
  SHOW(poke(p + 1, 'x'));
  SHOW(madvise(p, PAGE, MADV_DONTNEED));
  SHOW(peek(p + 1));
  SHOW(peek(p + size + PAGE));
  SHOW(poke(p + size + PAGE, 1));
  SHOW(pread(fd, p + size + PAGE, 1, 0));
  TRY(mmap(NULL, PAGE, RW, MAP_SHARED, fd, 0));

  fd = open("new", O_RDWR | O_CREAT, 0600);
  SHOW(write(fd, "text", 4));
  p = mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE, fd, 0);
  SHOW(peek(p + 1));
  SHOW(peek(p + 4));
  SHOW(poke(p, 1));
}

int main(void) {
  struct sigaction action = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO};
  sigaction(SIGSEGV, &action, NULL);
  sigaction(SIGBUS, &action, NULL);
  printf("start\n");

  char *p = mmap(NULL, 8 * PAGE, RW, ANONYMOUS, -1, 0);
  for (int i = 0; i < 8; i++) p[i * PAGE] = i + 1;
  errors(p);
  SHOW(munmap(p + 2 * PAGE, 1));
  SHOW(peek(p + 2 * PAGE));
  SHOW(mprotect(p + PAGE, 3 * PAGE, PROT_READ));
  SHOW(poke(p + PAGE, 9));
  SHOW(poke(p + 3 * PAGE, 9));
  SHOW(madvise(p + 2 * PAGE, 2 * PAGE, MADV_DONTNEED));
  SHOW(peek(p + 3 * PAGE));
  SHOW(msync(p, 4 * PAGE, MS_SYNC));
  SHOW(mprotect(p + PAGE, PAGE, PROT_NONE));
  SHOW(peek(p + PAGE));
  SHOW(getcwd(p + PAGE, PAGE) ? 0 : -1);
  SHOW(mprotect(p + PAGE, PAGE, RW));
  SHOW(peek(p + PAGE));
  SHOW(mmap(p + 2 * PAGE, PAGE, RW, ANONYMOUS, -1, 0) == p + 2 * PAGE);
  SHOW(peek(p + 2 * PAGE));
  SHOW(mmap(p, PAGE, RW, ANONYMOUS | MAP_FIXED, -1, 0) == p);
  SHOW(peek(p));

  SHOW(mremap(p + 4 * PAGE, 3 * PAGE, 2 * PAGE, 0) == p + 4 * PAGE);
  SHOW(peek(p + 6 * PAGE));
  TRY(mremap(p + 6 * PAGE, PAGE, 2 * PAGE, MREMAP_MAYMOVE));
  SHOW(mremap(p + 4 * PAGE, 2 * PAGE, 3 * PAGE, 0) == p + 4 * PAGE);
  SHOW(peek(p + 6 * PAGE));
  TRY(mremap(p + 4 * PAGE, 3 * PAGE, 4 * PAGE, 0));
  char *moved = mremap(p + 4 * PAGE, 3 * PAGE, 400 * PAGE, MREMAP_MAYMOVE);
  SHOW(peek(moved + PAGE));
  SHOW(peek(moved + 399 * PAGE));
  SHOW(peek(p + 5 * PAGE));
  SHOW(mremap(moved, 2 * PAGE, 2 * PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, p) == p);
  SHOW(peek(p + PAGE));
  SHOW(peek(moved));

  char *shared = mmap(NULL, PAGE, RW, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  *shared = 5;
  SHOW(madvise(shared, PAGE, MADV_DONTNEED));
  SHOW(peek(shared));

  char *code = mmap(NULL, PAGE, RW, ANONYMOUS, -1, 0);
  memcpy(code, "\xb8\x2a\0\0\0\xc3", 6); /* mov eax, 42; ret */
  SHOW(mprotect(code, PAGE, PROT_READ | PROT_EXEC));
  SHOW(((int (*)(void))code)());

  /* Pages this scattered would exhaust the host's mappings if each kept one. */
  char *wide = mmap(NULL, 80000 * PAGE, RW, ANONYMOUS | MAP_NORESERVE, -1, 0);
  long sum = 0;
  for (long i = 0; i < 80000; i += 2) wide[i * PAGE] = i % 100;
  for (long i = 0; i < 80000; i += 2) sum += wide[i * PAGE];
  SHOW(sum);

  char *top = (char *)(((long)sbrk(0) + PAGE - 1) & -PAGE);
  SHOW(brk(top + 2 * PAGE));
  SHOW(poke(top + PAGE, 3));
  SHOW(brk(top));
  SHOW(peek(top + PAGE));
  SHOW(brk(top + 2 * PAGE));
  SHOW(peek(top + PAGE));
  SHOW(brk(top + (1L << 46)));
  files();
}
