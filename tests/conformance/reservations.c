// Large requests for memory, on a host with the default vm.overcommit_memory and under 900 GiB.
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#define GIB (1UL << 30)

static void reserve(const char *what, size_t size, int protection, int flags) {
  char *start = mmap(NULL, size, protection, flags | MAP_ANONYMOUS, -1, 0);
  printf("%s: %s\n", what, start == MAP_FAILED ? "refused" : "granted");
  if (start == MAP_FAILED) return;
  if (protection & PROT_WRITE) start[0] = start[size - 1] = 1;
  munmap(start, size);
}

int main(void) {
  const int writable = PROT_READ | PROT_WRITE;
  reserve("3 GiB", 3 * GIB, writable, MAP_PRIVATE);
  reserve("3 GiB, shared", 3 * GIB, writable, MAP_SHARED);
  reserve("900 GiB", 900 * GIB, writable, MAP_PRIVATE);
  reserve("900 GiB, shared", 900 * GIB, writable, MAP_SHARED);
  reserve("900 GiB, not reserved", 900 * GIB, writable, MAP_PRIVATE | MAP_NORESERVE);
  reserve("900 GiB, with no access", 900 * GIB, PROT_NONE, MAP_PRIVATE);

  void *volatile block = malloc(900 * GIB);
  printf("malloc of 900 GiB: %d\n", block != NULL);
  block = malloc(GIB);
  void *volatile grown = realloc(block, 900 * GIB);
  printf("realloc to 900 GiB: %d\n", grown != NULL);
}
