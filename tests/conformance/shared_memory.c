/* Memory that processes share: anonymous, of files, and the locks that live in it. */
#include <pthread.h>
#include <semaphore.h>
#include <sys/mman.h>

#include "children.h"
#include "files.h"

enum { PAGE = 4096, RW = PROT_READ | PROT_WRITE };

static void *share(size_t size, int fd, off_t offset) {
  return mmap(NULL, size, RW, MAP_SHARED | (fd < 0 ? MAP_ANONYMOUS : 0), fd, offset);
}

static int byte_at(int fd, off_t offset) {
  char byte;
  return pread(fd, &byte, 1, offset) == 1 ? byte : -2;
}

static void anonymous(void) {
  volatile char *p = share(1000 * PAGE, -1, 0);
  p[0] = 1;
  SHOW(end_of(CHILD(p[1] = p[0] + 1, p[999 * PAGE] = 3)));
  printf("%d %d %d\n", p[0], p[1], p[999 * PAGE]);
  pid_t child = CHILD(for (int i = 1; i < 10; i += 2) { while (p[PAGE] != i) usleep(100); p[PAGE]++; });
  for (int i = 0; i < 10; i += 2) {
    while (p[PAGE] != i) usleep(100);
    p[PAGE]++;
  }
  SHOW(end_of(child) + p[PAGE]);
  SHOW(end_of(CHILD(p[0] = 0, p[2 * PAGE] = 4, raise(SIGKILL))));
  printf("%d %d\n", p[0], p[2 * PAGE]);
  SHOW(end_of(CHILD(p[3 * PAGE] = 5, execl("/bin/true", "true", NULL))) + p[3 * PAGE]);

  /* A hole, a private page in its place, and a part that moves. */
  SHOW(munmap((char *)p + PAGE, PAGE));
  TRY(mmap((char *)p + 3 * PAGE, PAGE, RW, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0));
  SHOW(end_of(CHILD(p[0] = 6, p[2 * PAGE] = 7, p[3 * PAGE] = 8, p[4 * PAGE] = 9)));
  printf("%d %d %d %d\n", p[0], p[2 * PAGE], p[3 * PAGE], p[4 * PAGE]);
  SHOW(end_of(CHILD(char *q = mremap((char *)p + 4 * PAGE, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, p); ++*q)));
  printf("%d %d\n", p[0], p[4 * PAGE]);
  SHOW(mprotect((char *)p, PAGE, PROT_READ));
  SHOW(end_of(CHILD(mprotect((char *)p, PAGE, RW), p[0] = 11)) + p[0]);
  SHOW(end_of(CHILD(madvise((char *)p + 2 * PAGE, PAGE, MADV_REMOVE))) + p[2 * PAGE]);

  char *zero = share(PAGE, open("/dev/zero", O_RDWR), 0);
  SHOW(end_of(CHILD(*zero = 12)) + *zero);
}

static void files(void) {
  int fd = open("data", O_RDWR | O_CREAT, 0600);
  SHOW(write(fd, "abc", 3) + ftruncate(fd, 2 * PAGE + 10));
  volatile char *p = share(3 * PAGE, fd, 0);
  p[1] = 'B';
  SHOW(byte_at(fd, 1));
  p[0] = 'A';
  SHOW(pwrite(fd, "C", 1, 2));
  show_bytes("mapped", (char *)p, 4);
  SHOW(end_of(CHILD(char *q = share(PAGE, open("data", O_RDWR), PAGE); *q = 'x', munmap(q, PAGE))) + p[PAGE]);
  SHOW(end_of(CHILD(_exit(pwrite(fd, "y", 1, PAGE)))) + p[PAGE]);
  p[2 * PAGE + 9] = 'z';
  SHOW(msync((char *)p, 3 * PAGE, MS_SYNC));
  SHOW(status_of(fd).st_size);
  SHOW(byte_at(fd, 2 * PAGE + 9));
  SHOW(ftruncate(fd, 2) + ftruncate(fd, 8 * PAGE));
  printf("%d %d %d\n", p[1], p[2], p[PAGE]);
  p = mremap((char *)p, 3 * PAGE, 8 * PAGE, MREMAP_MAYMOVE);
  p[7 * PAGE] = 'g';
  SHOW(byte_at(fd, 7 * PAGE) + p[0]);

  int reader = open("data", O_RDONLY);
  volatile char *seen = mmap(NULL, PAGE, PROT_READ, MAP_SHARED, reader, 0);
  SHOW(mprotect((char *)seen, PAGE, RW));
  p[0] = 'n';
  SHOW(msync((char *)p, PAGE, MS_ASYNC) + seen[0]);
  SHOW(*(char *)mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE, fd, 0));
  SHOW(close(fd) + close(reader) + unlink("data"));
  SHOW(end_of(CHILD(p[0] = 'u')) + seen[0] + p[1]);

  char name[32];
  sprintf(name, "/conformance-%d", getpid());
  SHOW(ftruncate(fd = shm_open(name, O_RDWR | O_CREAT | O_EXCL, 0600), PAGE));
  p = share(PAGE, fd, 0);
  SHOW(end_of(CHILD(strcpy(share(PAGE, shm_open(name, O_RDWR, 0), 0), "named"))));
  SHOW(shm_unlink(name) + puts((char *)p));
  SHOW(ftruncate(fd = memfd_create("m", 0), PAGE));
  SHOW(end_of(CHILD(*(char *)share(PAGE, fd, 0) = 'm')) + byte_at(fd, 0));
}

static void locks(void) {
  struct { pthread_mutex_t mutex; sem_t posted; volatile long count; } *s, *elsewhere;
  int fd = memfd_create("locks", 0);
  SHOW(ftruncate(fd, PAGE));
  s = share(PAGE, fd, 0);
  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
  pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
  pthread_mutex_init(&s->mutex, &attributes);
  sem_init(&s->posted, 1, 0);
  for (int i = 0; i < 3; i++)
    CHILD(for (int j = 0; j < 20; j++) {
      pthread_mutex_lock(&s->mutex);
      long count = s->count;
      usleep(50);
      s->count = count + 1;
      pthread_mutex_unlock(&s->mutex);
    });
  while (wait(NULL) > 0) continue;
  SHOW(s->count);

  pid_t child = CHILD(elsewhere = share(PAGE, fd, 0), sem_wait(&elsewhere->posted));
  until_asleep(child);
  SHOW(sem_post(&s->posted) + end_of(child));
  child = CHILD(pthread_mutex_lock(&s->mutex), sem_post(&s->posted), usleep(20000));
  SHOW(sem_wait(&s->posted));
  SHOW(pthread_mutex_lock(&s->mutex) == EOWNERDEAD);
  SHOW(end_of(child));
}

int main(void) {
  anonymous();
  files();
  locks();
}
