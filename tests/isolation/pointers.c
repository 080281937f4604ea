/* Passes each kind of bad pointer to calls that read and write memory. All must give EFAULT. */
#include "../conformance/files.h"
#include <sys/mman.h>
#include <sys/socket.h>

static int faults;

static void expect_fault(const char *call, long result, void *pointer) {
  if (result == -1 && errno == EFAULT) faults++;
  else printf("%s with %p -> %ld, errno %d\n", call, pointer, result, errno);
}

#define FAULTS(...) expect_fault(#__VA_ARGS__, syscall(__VA_ARGS__), bad)

static char *page(int protection) { return mmap(NULL, 4096, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); }

int main(int count, char **arguments) {
  if (count != 2) return 2;
  int file = open(arguments[0], O_RDONLY), out = open("out", O_WRONLY | O_CREAT, 0600), pair[2];
  socketpair(AF_UNIX, SOCK_STREAM, 0, pair);
  char *read_only = page(PROT_READ), *forbidden = page(PROT_NONE), *unmapped = page(PROT_READ);
  munmap(unmapped, 4096);
  /* The last is memory of the test, which shares this address space. */
  void *pointers[] = {read_only, BAD, forbidden, unmapped, (void *)-4L, (void *)strtoul(arguments[1], NULL, 10)};
  for (size_t i = 0; i < sizeof pointers / sizeof *pointers; i++) {
    void *bad = pointers[i];
    FAULTS(SYS_read, file, bad, 8);
    FAULTS(SYS_fstat, file, bad);
    FAULTS(SYS_getcwd, bad, 4096);
    FAULTS(SYS_pipe2, bad, 0);
    FAULTS(SYS_clock_gettime, 0, bad);
    FAULTS(SYS_getrandom, bad, 8, 0);
    if (bad == read_only) continue;
    FAULTS(SYS_write, out, bad, 8);
    FAULTS(SYS_write, 1, bad, 8);
    FAULTS(SYS_writev, out, bad, 1);
    FAULTS(SYS_sendto, pair[0], bad, 8, 0, NULL, 0);
    FAULTS(SYS_open, bad, O_RDONLY);
    FAULTS(SYS_poll, bad, 1, 0);
  }
  printf("%d faults\n", faults);
}
