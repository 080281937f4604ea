// A call keeps every vector register, whichever are in use, and however often it has been made.
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

enum { X87 = 1, SSE = 2, AVX = 4, MASKS = 32, UPPER_SIXTEEN = 128, ALL = 0xe7 };

struct image {
  _Alignas(64) uint16_t control_word;
  uint8_t x87[22];
  uint32_t mxcsr;
  uint8_t more_x87[132], xmm[256], unused[96];
  uint64_t in_use, header[7];
  uint8_t extended[2112];
};

static void *yield_often(void *thread) {
  const int uses[] = {SSE, SSE | MASKS | UPPER_SIXTEEN, SSE | AVX, SSE | X87, SSE, ALL};
  uint32_t present, high;
  __asm__("xgetbv" : "=a"(present), "=d"(high) : "c"(0));
  uintptr_t changed = 0;
  for (unsigned round = 0; round < 3000; round++) {
    struct image own = {0}, given = {0}, before = {0}, after = {0};
    unsigned mark = round + (uintptr_t)thread;
    given.control_word = 0x27f;
    given.mxcsr = 0x1f80 | mark % 4 << 13;
    given.in_use = uses[mark / 5 % 6] & present;
    for (size_t i = 0; i < sizeof given.xmm; i++) given.xmm[i] = mark + i * 7;
    for (size_t i = 0; i < sizeof given.extended; i++) given.extended[i] = mark + i / 3;
    __asm__ volatile("mov %4, %%eax; xsave64 %0; xrstor64 %3; xsave64 %1;"
                     "mov $24, %%eax; syscall;"
                     "mov %4, %%eax; xsave64 %2; xrstor64 %0"
                     : "+m"(own), "+m"(before), "+m"(after)
                     : "m"(given), "i"(ALL), "d"(0)
                     : "rax", "rcx", "r11");
    before.in_use = after.in_use;
    changed += memcmp(&before, &after, sizeof before) != 0;
  }
  return (void *)changed;
}

int main(void) {
  pthread_t other;
  pthread_create(&other, NULL, yield_often, (void *)7);
  void *here = yield_often(NULL), *there;
  pthread_join(other, &there);
  printf("changed: %lu and %lu\n", (uintptr_t)here, (uintptr_t)there);
}
