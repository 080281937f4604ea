// What the dynamic loader needs: lazy binding, and a stack that becomes executable.
#include <dlfcn.h>
#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { PAGE = 4096, ALL = PROT_READ | PROT_WRITE | PROT_EXEC };

__attribute__((noinline)) static int run_deep_in_stack(void) {
  // mov $7, %eax; ret
  volatile unsigned char code[16 * PAGE] = {0xb8, 7, 0, 0, 0, 0xc3};
  return ((int (*)(void))code)();
}

int main(void) {
  // This library of glibc's calls functions that only a debugger has.
  printf("dlopen now: %d\n", dlopen("libthread_db.so.1", RTLD_NOW) != NULL);
  printf("dlopen lazily: %d\n", dlopen("libthread_db.so.1", RTLD_LAZY) != NULL);
  printf("LD_BIND_NOW is set: %d\n", getenv("LD_BIND_NOW") != NULL);

  void *other = mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  int result = mprotect(other, PAGE, ALL | PROT_GROWSDOWN);
  printf("PROT_GROWSDOWN off the stack: %d, EINVAL %d\n", result, errno == EINVAL);
  void *top = (void *)((uintptr_t)&other / PAGE * PAGE);
  printf("PROT_GROWSDOWN on the stack: %d\n", mprotect(top, PAGE, ALL | PROT_GROWSDOWN));
  printf("code below that page gives %d\n", run_deep_in_stack());
}
