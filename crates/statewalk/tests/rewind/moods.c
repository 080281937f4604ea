/* Servers with the habits that decide when a step is over. The argument picks one. */
#include <arpa/inet.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static volatile int flag;
static sigjmp_buf back;

static void *raise_flag(void *unused) {
  sleep(1);
  flag = 1;
  return unused;
}

static void *keep_accepting(void *listener) {
  for (;;) accept(*(int *)listener, NULL, NULL);
}

static void go_back(int signal) { siglongjmp(back, signal); }

int main(int argc, char **argv) {
  const char *mood = argv[argc - 1];
  struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons(7000)};
  int listener = socket(AF_INET, SOCK_STREAM, 0);
  if (bind(listener, (struct sockaddr *)&address, sizeof address) || listen(listener, 4)) return 1;
  if (!strcmp(mood, "daemon") && daemon(1, 1)) return 1;
  int fd = accept(listener, NULL, NULL);
  pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  pthread_t thread;
  for (char byte;;) {
    if (!strcmp(mood, "dozing poller")) usleep(1000);
    ssize_t length = recv(fd, &byte, 1, strstr(mood, "poller") ? MSG_DONTWAIT : 0);
    if (length == 0) usleep(1000), abort();
    if (length != 1) continue;
    if (!strcmp(mood, "delay")) sleep(3);
    if (!strcmp(mood, "spin") && !pthread_create(&thread, NULL, raise_flag, NULL))
      while (!flag) continue;
    if (!strcmp(mood, "deadlock")) pthread_create(&thread, NULL, keep_accepting, &listener);
    if (!strcmp(mood, "asleep"))
      for (;;) usleep(1000);
    if (!strcmp(mood, "long delay")) sleep(300);
    if (!strcmp(mood, "deadlock")) pthread_mutex_lock(&lock), pthread_mutex_lock(&lock);
    if (!strcmp(mood, "endless")) __asm__ volatile("1: jmp 1b");
    if (!strcmp(mood, "recover") && signal(SIGSEGV, go_back) != SIG_ERR && !sigsetjmp(back, 1))
      *(volatile char *)(long)flag = 1;
    if (!strcmp(mood, "greedy")) memset(mmap(NULL, 1 << 28, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0), 1, 1 << 28);
    if (!strcmp(mood, "large")) mmap(NULL, 1 << 24, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    send(fd, &byte, 1, 0);
  }
}
