/* epoll: levels, edges, one-shot watches, nesting and fairness. */
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>

#include "sockets.h"

static int control(int epoll, int operation, int fd, unsigned events) {
  return epoll_ctl(epoll, operation, fd, &(struct epoll_event){events, {.fd = fd}});
}

static int watching(int fd, unsigned events) {
  int epoll = epoll_create1(0);
  if (control(epoll, EPOLL_CTL_ADD, fd, events) != 0) exit(1);
  return epoll;
}

/* The events of the one watch that fires, or 0. */
static int fired(int epoll, int timeout) {
  struct epoll_event event;
  int count = epoll_wait(epoll, &event, 1, timeout);
  return count == 1 ? (int)event.events : count;
}

static void errors(void) {
  SHOW(epoll_create(0));
  SHOW(epoll_create1(1));
  int fd = eventfd(1, 0), epoll = epoll_create(1);
  struct epoll_event event;
  SHOW(control(epoll, EPOLL_CTL_ADD, open("file", O_CREAT | O_RDWR, 0600), EPOLLIN));
  SHOW(control(epoll, EPOLL_CTL_ADD, 999, EPOLLIN));
  SHOW(control(epoll, EPOLL_CTL_ADD, epoll, EPOLLIN));
  SHOW(control(fd, EPOLL_CTL_ADD, epoll, EPOLLIN));
  SHOW(control(epoll, 9, fd, EPOLLIN));
  SHOW(control(epoll, EPOLL_CTL_MOD, fd, EPOLLIN));
  SHOW(epoll_ctl(epoll, EPOLL_CTL_DEL, fd, NULL));
  SHOW(epoll_ctl(epoll, EPOLL_CTL_ADD, fd, BAD));
  SHOW(control(epoll, EPOLL_CTL_ADD, fd, EPOLLEXCLUSIVE | EPOLLONESHOT));
  SHOW(control(epoll, EPOLL_CTL_ADD, fd, EPOLLEXCLUSIVE | EPOLLIN | EPOLLET));
  SHOW(control(epoll, EPOLL_CTL_ADD, fd, EPOLLIN));
  SHOW(control(epoll, EPOLL_CTL_MOD, fd, EPOLLIN));
  SHOW(epoll_wait(epoll, &event, 0, 0));
  SHOW(epoll_wait(fd, &event, 1, 0));
  SHOW(epoll_wait(epoll, BAD, 1, 0));
  SHOW(fired(epoll, 0));
  SHOW(read(epoll, buffer, 8));
  SHOW(syscall(SYS_epoll_pwait2, epoll, &event, 1, BAD, NULL, 8));
  SHOW(syscall(SYS_epoll_pwait2, epoll, &event, 1, &(struct timespec){0, 1000}, NULL, 8));
}

static void triggers(int reader, int writer) {
  int level = watching(reader, EPOLLIN), edge = watching(reader, EPOLLIN | EPOLLRDHUP | EPOLLET);
  int once = watching(reader, EPOLLIN | EPOLLONESHOT);
  SHOW(fired(level, 1));
  for (int round = 0; round < 2; round++) {
    pthread_t thread = later(writer);
    SHOW(fired(edge, -1));
    pthread_join(thread, NULL);
    SHOW(fired(edge, 0));
    SHOW(fired(level, 0));
    SHOW(fired(once, 0));
  }
  SHOW(read(reader, buffer, 1));
  SHOW(fired(edge, 0));
  SHOW(control(edge, EPOLL_CTL_MOD, reader, EPOLLIN | EPOLLRDHUP | EPOLLET));
  SHOW(fired(edge, 0));
  SHOW(control(once, EPOLL_CTL_MOD, reader, EPOLLIN | EPOLLONESHOT));
  SHOW(fired(once, 0));

  int room = watching(writer, EPOLLOUT | EPOLLET);
  SHOW(fired(room, 0));
  SHOW(fired(room, 0));
  close(writer);
  SHOW(fired(edge, -1));
  SHOW(fired(edge, 0));
  SHOW(fired(once, 0));
}

static void room_is_an_edge(int reader, int writer) {
  fcntl(reader, F_SETFL, O_NONBLOCK);
  fcntl(writer, F_SETFL, O_NONBLOCK);
  int epoll = watching(writer, EPOLLOUT | EPOLLET);
  SHOW(fired(epoll, 0));
  while (write(writer, buffer, sizeof buffer) > 0) continue;
  while (read(reader, buffer, sizeof buffer) > 0) continue;
  SHOW(fired(epoll, 2000));
}

static void keys(void) {
  int fd = eventfd(1, 0), copy = dup(fd), epoll = watching(fd, EPOLLIN);
  struct epoll_event events[4];
  SHOW(control(epoll, EPOLL_CTL_ADD, copy, EPOLLIN));
  close(fd);
  SHOW(epoll_wait(epoll, events, 4, 0));
  SHOW(eventfd(0, 0) == fd);
  SHOW(control(epoll, EPOLL_CTL_DEL, fd, 0));
  close(copy);
  SHOW(epoll_wait(epoll, events, 4, 0));

  int first = eventfd(1, 0);
  control(epoll, EPOLL_CTL_ADD, first, EPOLLIN);
  for (int count = 0; count < 4; count++) control(epoll, EPOLL_CTL_ADD, eventfd(1, 0), EPOLLIN);
  for (int round = 0; round < 5; round++) {
    epoll_wait(epoll, events, 2, 0);
    printf("turn of %d and %d\n", events[0].data.fd - first, events[1].data.fd - first);
  }
}

static void nesting(void) {
  int fd = eventfd(0, 0), inner = watching(fd, EPOLLIN), outer = watching(inner, EPOLLIN | EPOLLET);
  SHOW(control(inner, EPOLL_CTL_ADD, outer, EPOLLIN));
  SHOW(ready(outer));
  for (int round = 0; round < 2; round++) {
    pthread_t writer = later(fd);
    SHOW(ready_after(outer, POLLIN));
    pthread_join(writer, NULL);
    SHOW(fired(outer, 0));
    SHOW(fired(outer, 0));
    SHOW(ready(inner));
  }
  int top = epoll_create1(0);
  for (int depth = 0; depth < 5; depth++) {
    int next = epoll_create1(0);
    SHOW(control(next, EPOLL_CTL_ADD, top, EPOLLIN));
    top = next;
  }
}

static void ticking(void) {
  int fd = timerfd_create(CLOCK_MONOTONIC, 0), epoll = watching(fd, EPOLLIN | EPOLLET);
  timerfd_settime(fd, 0, &(struct itimerspec){{0, 1000000}, {0, 1000000}}, NULL);
  SHOW(fired(epoll, -1));
  SHOW(fired(epoll, 5));
  SHOW(read(fd, buffer, 8));
  SHOW(fired(epoll, -1));
}

int main(void) {
  void (*scenes[])(int, int) = {triggers, room_is_an_edge};
  for (int index = 0; index < 2; index++) {
    int pair[2];
    SHOW(pipe(pair));
    scenes[index](pair[0], pair[1]);
    SHOW(socketpair(AF_UNIX, SOCK_STREAM, 0, pair));
    scenes[index](pair[0], pair[1]);
    tcp_pair(pair);
    scenes[index](pair[0], pair[1]);
  }
  errors();
  keys();
  nesting();
  ticking();
}
