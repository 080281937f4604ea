/* poll and select, with their variants that change the signal mask. */
#include <limits.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/time.h>

#include "sockets.h"

static void polling(void) {
  int ends[2];
  SHOW(pipe(ends));
  struct pollfd entries[] = {{ends[0], POLLIN, 7}, {-1, POLLIN, 7}, {ends[1], POLLOUT | POLLWRNORM, 0},
                             {99, 0, 0},           {open("file", O_CREAT | O_RDWR, 0600), POLLIN | POLLOUT, 0}};
  SHOW(poll(BAD, 1, 0));
  SHOW(poll(BAD, INT_MAX, 0));
  SHOW(poll(NULL, 0, 2));
  SHOW(poll(entries, 2, 2));
  SHOW(poll(entries, 5, -1));
  for (int index = 0; index < 5; index++) SHOW(entries[index].revents);
  SHOW(ppoll(entries, 1, &(struct timespec){0, -1}, NULL));
  SHOW(ppoll(entries, 1, &(struct timespec){0, 1000}, NULL));
  pthread_t writer = later(ends[1]);
  SHOW(poll(entries, 1, -1));
  pthread_join(writer, NULL);
  close(ends[1]);
  entries[0].events = 0;
  SHOW(poll(entries, 1, -1) == 1 && entries[0].revents == POLLHUP);
}

static fd_set *only(fd_set *set, int fd) {
  FD_ZERO(set);
  FD_SET(fd, set);
  return set;
}

static void selecting(void) {
  int pair[2];
  socketpair(AF_UNIX, SOCK_STREAM, 0, pair);
  int fd = dup2(pair[0], 70);
  fd_set reads, writes, exceptions;
  struct timeval time = {0, 2000};
  SHOW(select(-1, NULL, NULL, NULL, &time));
  SHOW(select(1, BAD, NULL, NULL, &time));
  SHOW(select(0, NULL, NULL, NULL, &(struct timeval){-1, 0}));
  SHOW(select(61, only(&reads, 60), NULL, NULL, &time));
  SHOW(select(60, only(&reads, 60), NULL, NULL, &time));
  time.tv_usec = 2000;
  SHOW(select(fd + 1, only(&reads, fd), NULL, NULL, &time));
  SHOW(FD_ISSET(fd, &reads) + time.tv_usec);
  time.tv_sec = 100;
  pthread_t writer = later(pair[1]);
  SHOW(select(FD_SETSIZE, only(&reads, fd), NULL, NULL, &time));
  SHOW(time.tv_sec > 50 && time.tv_sec <= 100);
  pthread_join(writer, NULL);
  SHOW(pselect(fd + 1, only(&reads, fd), only(&writes, fd), only(&exceptions, fd), NULL, NULL));
  printf("%d %d %d\n", FD_ISSET(fd, &reads), FD_ISSET(fd, &writes), FD_ISSET(fd, &exceptions));
  close(pair[1]);
  SHOW(select(fd + 1, NULL, NULL, only(&exceptions, fd), &(struct timeval){0, 2000}));
}

static void masks(void) {
  sigset_t none, blocked;
  sigemptyset(&none);
  sigemptyset(&blocked);
  sigaddset(&blocked, SIGPIPE);
  signal(SIGPIPE, count_broken_pipe);
  sigprocmask(SIG_BLOCK, &blocked, NULL);
  int epoll = epoll_create1(0);
  struct epoll_event event;
  raise(SIGPIPE);
  SHOW(ppoll(NULL, 0, &(struct timespec){0, 1000}, &blocked));
  SHOW(ppoll(NULL, 0, NULL, BAD));
  SHOW(ppoll(NULL, 0, NULL, &none));
  raise(SIGPIPE);
  SHOW(broken_pipes);
  SHOW(pselect(0, NULL, NULL, NULL, NULL, &none));
  raise(SIGPIPE);
  SHOW(epoll_pwait(epoll, &event, 1, -1, &none));
  SHOW(broken_pipes);

  /* A loop that retries with the same timeout relies on its having been reduced. */
  struct timeval time = {100, 0};
  signal(SIGALRM, count_broken_pipe);
  setitimer(ITIMER_REAL, &(struct itimerval){{0, 20000}, {0, 20000}}, NULL);
  SHOW(select(0, NULL, NULL, NULL, &time));
  setitimer(ITIMER_REAL, &(struct itimerval){{0, 0}, {0, 0}}, NULL);
  SHOW(time.tv_sec > 50 && time.tv_sec < 100);
}

int main(void) {
  polling();
  selecting();
  masks();
}
