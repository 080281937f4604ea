/* A server of several live processes, whose every reply depends on their shared memory, locks,
 * signals and files. A message is one of busy.c's letters and a number. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <statewalk.h>
#include <sys/mman.h>
#include <sys/sem.h>
#include <sys/shm.h>
#include <sys/wait.h>

#include "puzzle.h"

enum { PAGE = 4096, PAGES = 64 };

static struct {
  pthread_mutex_t lock;
  uint64_t digest, racy;
} *shared;
static unsigned char *segment, *mapped;
static int jobs, file;
static pid_t helper;
static volatile sig_atomic_t signals;

static void mix(uint64_t value) {
  pthread_mutex_lock(&shared->lock);
  shared->digest = (shared->digest ^ value) * 0x100000001b3 + 1;
  pthread_mutex_unlock(&shared->lock);
}

static void count(int signal) { signals += signal; }

static void help(void) {
  for (unsigned done = 0;; done++) {
    if (semop(jobs, &(struct sembuf){0, -1, 0}, 1)) mix(signals);
    /* Long enough to be preempted while it holds the lock. */
    pthread_mutex_lock(&shared->lock);
    for (volatile int i = 0; i < 60000; i++) shared->racy = shared->racy * 3 + done;
    pthread_mutex_unlock(&shared->lock);
    mix(segment[done % PAGES * PAGE]++ + mapped[done]++);
  }
}

static void obey(char verb, unsigned number) {
  unsigned char bytes[256] = {0};
  int status;
  switch (verb) {
  case 'j':
    semop(jobs, &(struct sembuf){0, 1 + number % 2, SEM_UNDO}, 1);
    sched_yield();
    break;
  case 'v':
    /* Under the lock, so that the helper is never stopped with it. */
    pthread_mutex_lock(&shared->lock);
    kill(helper, (int[]){SIGUSR1, SIGSTOP, SIGCONT, SIGCONT}[number % 4]);
    pthread_mutex_unlock(&shared->lock);
    break;
  case 'a':
    for (unsigned i = 0; i < PAGES; i += 1 + number % 7) mix(segment[i * PAGE] ^= number % 2);
    break;
  case 'm':
    munmap(mapped, PAGE);
    mapped = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    mix(mapped[number % 8]++);
    break;
  case 'w':
    mix(pwrite(file, &shared->digest, 8, number % 8));
    break;
  case 'r':
    for (int i = 0, length = pread(file, bytes, 16, 0); i < length; i++) mix(bytes[i]);
    break;
  case 't':
    alarm(1);
    break;
  case 's':
    usleep(number * 10000);
    break;
  case 'f':
    if (fork() == 0) mix(mapped[1] += number), _exit(number);
    if (number % 2) mix(wait(&status) + status);
    break;
  case 'x':
    if (number > 240) OVERFLOW_THE_HEAP();
  }
}

static const char *handle(const char *message, size_t length) {
  static char reply[96];
  statewalk_state("digest", shared->digest % 5);
  obey(message[0], (unsigned char)message[length - 1]);
  sprintf(reply, "%d %lx %lx %d %d\n", getpid(), shared->digest, shared->racy, mapped[0], signals);
  return reply;
}

int main(void) {
  pthread_mutexattr_t attributes;
  shared = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  pthread_mutexattr_init(&attributes);
  pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
  pthread_mutex_init(&shared->lock, &attributes);
  segment = shmat(shmget(IPC_PRIVATE, PAGES * PAGE, 0600), NULL, 0);
  jobs = semget(IPC_PRIVATE, 1, 0600);
  if (ftruncate(file = open("data", O_RDWR | O_CREAT, 0600), PAGE)) return 1;
  mapped = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  signal(SIGUSR1, count), signal(SIGALRM, count), signal(SIGCHLD, count);
  if ((helper = fork()) == 0) help();
  for (int listener = bind_loopback(SOCK_STREAM);;) {
    int connection = accept(listener, NULL, NULL);
    if (fork() == 0) converse(connection, handle), _exit(0);
    close(connection);
  }
}
