// A program whose header asks for an executable stack, for the trampoline of a nested function.
#include <pthread.h>
#include <stdio.h>

static int apply(int (*volatile function)(int), int argument) { return function(argument); }

static void *add_on_stack(void *name) {
  int total = 40;
  int add(int more) { return total += more; }
  printf("%s: %d\n", (char *)name, apply(add, 2));
  return NULL;
}

int main(void) {
  add_on_stack("main thread");
  pthread_t thread;
  pthread_create(&thread, NULL, add_on_stack, "other thread");
  return pthread_join(thread, NULL);
}
