/* Threads, thread-local storage and futexes. */
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <sys/syscall.h>
#include <time.h>

#include "show.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static pthread_barrier_t barrier;
static __thread long local = 7;
static long total, turn;
static int word, other;

static long futex(void *address, int operation, int value, const void *timeout, void *second, int third) {
  return syscall(SYS_futex, address, operation, value, timeout, second, third);
}

static void *take_turns(void *argument) {
  long me = (long)argument;
  volatile double fraction = me + 0.5;
  local += me;
  pthread_barrier_wait(&barrier);
  for (int round = 0; round < 50; round++) {
    pthread_mutex_lock(&lock);
    while (turn % 4 != me) pthread_cond_wait(&changed, &lock);
    total = total * 3 % 1000003 + me, turn++;
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&lock);
    fraction *= 1.01;
  }
  return (void *)(local * 1000 + (long)(fraction * 10));
}

static void *wait_on_word(void *unused) {
  (void)unused;
  return (void *)futex(&word, FUTEX_WAIT_PRIVATE, 0, NULL, NULL, 0);
}

static void *lock_and_leave(void *mutex) {
  pthread_mutex_lock(mutex);
  return NULL;
}

static void *lock_and_unlock(void *mutex) {
  pthread_mutex_lock(mutex);
  return (void *)(long)pthread_mutex_unlock(mutex);
}

static void *sleep_forever(void *unused) {
  for (;;) pause();
  return unused;
}

static void *raise_flag(void *unused) {
  __atomic_store_n(&other, 1, __ATOMIC_SEQ_CST);
  return unused;
}

static long join(pthread_t thread) {
  void *result;
  pthread_join(thread, &result);
  return (long)result;
}

int main(void) {
  pthread_t threads[4];
  pthread_barrier_init(&barrier, NULL, 4);
  for (long i = 0; i < 4; i++) pthread_create(&threads[i], NULL, take_turns, (void *)i);
  for (int i = 0; i < 4; i++) SHOW(join(threads[i]));
  SHOW(total);
  SHOW(local);

  struct timespec brief = {0, 2000000}, wrong = {0, 2000000000}, past = {1, 0};
  SHOW(futex(&word, FUTEX_WAIT, 1, NULL, NULL, 0));
  SHOW(futex(&word, FUTEX_WAIT, 0, &brief, NULL, 0));
  SHOW(futex(&word, FUTEX_WAIT, 0, &wrong, NULL, 0));
  SHOW(futex(&word, FUTEX_WAIT, 0, BAD, NULL, 0));
  SHOW(futex(BAD, FUTEX_WAIT, 0, NULL, NULL, 0));
  SHOW(futex((char *)&word + 1, FUTEX_WAKE, 1, NULL, NULL, 0));
  SHOW(futex(&word, FUTEX_WAKE, 1, NULL, NULL, 0));
  SHOW(futex(&word, FUTEX_WAIT_BITSET, 0, NULL, NULL, 0));
  SHOW(futex(&word, FUTEX_WAIT_BITSET | FUTEX_CLOCK_REALTIME, 0, &past, NULL, -1));
  SHOW(futex(&word, FUTEX_CMP_REQUEUE, 1, NULL, &other, 5));
  SHOW(futex(&word, FUTEX_WAKE_OP, 1, NULL, &other, FUTEX_OP(FUTEX_OP_ADD, 3, FUTEX_OP_CMP_EQ, 0)));
  SHOW(other);
  SHOW(futex(&word, 99, 0, NULL, NULL, 0));

  pthread_create(&threads[0], NULL, wait_on_word, NULL);
  while (futex(&word, FUTEX_CMP_REQUEUE_PRIVATE, 0, (void *)1, &other, 0) == 0) usleep(1000);
  SHOW(futex(&word, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0));
  SHOW(futex(&other, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0));
  SHOW(join(threads[0]));

  pthread_mutex_t special;
  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
  pthread_mutex_init(&special, &attributes);
  pthread_create(&threads[0], NULL, lock_and_leave, &special);
  join(threads[0]);
  SHOW(pthread_mutex_lock(&special) == EOWNERDEAD);
  pthread_mutex_unlock(&special);

  pthread_mutexattr_init(&attributes);
  pthread_mutexattr_setprotocol(&attributes, PTHREAD_PRIO_INHERIT);
  SHOW(pthread_mutex_init(&special, &attributes));
  pthread_mutex_lock(&special);
  pthread_create(&threads[0], NULL, lock_and_unlock, &special);
  usleep(5000);
  SHOW(pthread_mutex_unlock(&special));
  SHOW(join(threads[0]));

  sem_t semaphore;
  sem_init(&semaphore, 0, 0);
  SHOW(sem_timedwait(&semaphore, &past));

  pthread_create(&threads[0], NULL, sleep_forever, NULL);
  usleep(1000);
  pthread_cancel(threads[0]);
  SHOW(join(threads[0]) == (long)PTHREAD_CANCELED);

  other = 0;
  pthread_create(&threads[0], NULL, raise_flag, NULL);
  while (!__atomic_load_n(&other, __ATOMIC_SEQ_CST)) sched_yield();
  SHOW(join(threads[0]));

  char name[16];
  SHOW(pthread_setname_np(pthread_self(), "renamed"));
  SHOW(pthread_getname_np(pthread_self(), name, sizeof name) || strcmp(name, "renamed"));
  SHOW(gettid() == getpid());
  pthread_create(&threads[0], NULL, sleep_forever, NULL);
  return 3;
}
