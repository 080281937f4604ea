/* A server whose every reply depends on its threads, large allocations, files, timers and
 * randomness, so that anything a rewind gets wrong shows. A message is a letter and a number. */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <statewalk.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/timerfd.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { PAGE = 4096, MOST_CLIENTS = 8 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t work = PTHREAD_COND_INITIALIZER;
static uint64_t digest, jobs, racy;
static volatile sig_atomic_t alarms;
static char *block, *mapped;
static size_t block_size, mapped_size;

static void mix(uint64_t value) {
  pthread_mutex_lock(&lock);
  digest = (digest ^ value) * 0x100000001b3 + 1;
  pthread_mutex_unlock(&lock);
}

static void *worker(void *name) {
  for (;;) {
    pthread_mutex_lock(&lock);
    while (jobs == 0) pthread_cond_wait(&work, &lock);
    uint64_t job = jobs--;
    pthread_mutex_unlock(&lock);
    /* Long enough to be preempted, so the result depends on the order of turns. */
    for (volatile int i = 0; i < 70000; i++) racy = racy * 3 + (uintptr_t)name;
    usleep(job * 300);
    mix(racy);
  }
}

static void *visitor(void *value) {
  mix((uintptr_t)&value);
  return NULL;
}

static void on_alarm(int signal) { alarms += signal; }

static void obey(char verb, unsigned number, int timer) {
  char text[256] = {0};
  pthread_t thread;
  int fd, status;
  switch (verb) {
  case 'j':
    pthread_mutex_lock(&lock);
    jobs += number % 4;
    pthread_cond_broadcast(&work);
    pthread_mutex_unlock(&lock);
    break;
  case 'v':
    pthread_create(&thread, NULL, visitor, NULL);
    pthread_join(thread, NULL);
    break;
  case 'a':
    for (size_t i = 0; i < block_size; i += 5 * PAGE) mix(block[i]);
    free(block);
    block = malloc(block_size = number * 40000 + 1);
    memset(block, number, block_size);
    break;
  case 'm':
    mapped = mremap(mapped, mapped_size, (number + 1) * PAGE, MREMAP_MAYMOVE);
    mapped_size = (number + 1) * PAGE;
    for (size_t i = 0; i < mapped_size; i += PAGE) mix(mapped[i]++);
    if (number % 3 == 0) madvise(mapped, mapped_size / PAGE / 2 * PAGE, MADV_DONTNEED);
    break;
  case 'w':
    fd = open("log", O_WRONLY | O_CREAT | O_APPEND, 0600);
    mix(write(fd, &digest, 1 + number % 8));
    close(fd);
    break;
  case 'r':
    fd = open(number % 2 ? "log" : "old", O_RDONLY);
    for (int i = 0, length = read(fd, text, sizeof text); i < length; i++) mix(text[i]);
    close(fd);
    mix(number % 3 ? rename("log", "old") : unlink("old"));
    break;
  case 't':
    timerfd_settime(timer, 0, &(struct itimerspec){{0, 400000000}, {0, 1 + number * 1000000}}, NULL);
    alarm(1);
    break;
  case 's':
    usleep(number * 10000);
    mix(getrandom(text, 8, 0) + *(uint64_t *)text);
    break;
  case 'f':
    if (fork() == 0) _exit((digest += number) % 100);
    mix(wait(&status) + status);
    break;
  case 'x':
    if (number == 255) exit(3);
    if (number > 240) mix(block[block_size]);
  }
}

int main(void) {
  struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons(7000)};
  struct pollfd files[2 + MOST_CLIENTS] = {{socket(AF_INET, SOCK_STREAM, 0), POLLIN, 0},
                                           {timerfd_create(CLOCK_MONOTONIC, 0), POLLIN, 0}};
  if (bind(files[0].fd, (struct sockaddr *)&address, sizeof address) || listen(files[0].fd, 4)) return 1;
  block = calloc(1, block_size = 1);
  mapped = mmap(NULL, mapped_size = PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  signal(SIGALRM, on_alarm);
  pthread_t thread;
  for (uintptr_t name = 1; name <= 2; name++) pthread_create(&thread, NULL, worker, (void *)name);

  for (int count = 2;;) {
    uint64_t expirations;
    if (poll(files, count, -1) < 0) continue;
    if (files[1].revents && read(files[1].fd, &expirations, 8) == 8) mix(expirations);
    for (int i = count - 1; i >= 2; i--) {
      unsigned char message[2];
      struct timespec now;
      if (!files[i].revents) continue;
      if (read(files[i].fd, message, 2) != 2) {
        close(files[i].fd);
        files[i] = files[--count];
        continue;
      }
      statewalk_state("digest", digest % 5);
      obey(message[0], message[1], files[1].fd);
      clock_gettime(CLOCK_REALTIME, &now);
      dprintf(files[i].fd, "%lx %d %p %p %ld\n", digest, alarms, (void *)block, (void *)mapped, now.tv_nsec);
    }
    if (files[0].revents && count < 2 + MOST_CLIENTS) {
      files[count] = (struct pollfd){accept(files[0].fd, NULL, NULL), POLLIN, 0};
      dprintf(files[count++].fd, "hello\n");
    }
  }
}
