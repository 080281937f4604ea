/* Pipes, event counters and timer descriptors. */
#include <stdint.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>

#include "sockets.h"

static void pipes(void) {
  int ends[2];
  SHOW(pipe(BAD));
  SHOW(pipe2(ends, O_APPEND));
  SHOW(pipe2(ends, O_NONBLOCK | O_CLOEXEC));
  SHOW(fcntl(ends[1], F_GETFL));
  SHOW(fcntl(ends[0], F_GETFD));
  SHOW(read(ends[0], buffer, 1));
  SHOW(read(ends[0], buffer, 0));
  SHOW(read(ends[1], buffer, 1));
  SHOW(write(ends[0], "x", 1));
  SHOW(write(ends[1], BAD, 1));
  SHOW(write(ends[1], "abc", 3));
  SHOW(queued(ends[1], FIONREAD));
  SHOW(read(ends[0], BAD, 1));
  SHOW(read(ends[0], buffer, 9));
  SHOW(fcntl(ends[0], F_GETPIPE_SZ));
  SHOW(fcntl(ends[1], F_SETPIPE_SZ, 5000));
  SHOW(write(ends[1], buffer, 8190));
  SHOW(write(ends[1], buffer, 3));
  SHOW(ready(ends[1]));
  SHOW(fcntl(ends[1], F_SETPIPE_SZ, 1));
  SHOW(read(ends[0], buffer, 9000));
  SHOW(write(ends[1], buffer, 3 * 4096));
  close(ends[1]);
  SHOW(ready(ends[0]));
  SHOW(read(ends[0], buffer, 9000));
  SHOW(read(ends[0], buffer, 9000));
  SHOW(ready(ends[0]));

  SHOW(pipe(ends));
  close(ends[0]);
  SHOW(ready(ends[1]));
  SHOW(write(ends[1], "", 0));
  SHOW(write(ends[1], "x", 1));
  SHOW(broken_pipes);
  SHOW(pipe(ends));
  show_bulk_transfer(ends[1], ends[0], 300000);
}

static long counted(int fd) {
  uint64_t count;
  return read(fd, &count, sizeof count) < 0 ? -1 : (long)count;
}

static void counters(void) {
  SHOW(eventfd(0, 2));
  int fd = eventfd(3, EFD_NONBLOCK);
  SHOW(ready(fd));
  SHOW(read(fd, buffer, 7));
  SHOW(write(fd, buffer, 7));
  SHOW(write(fd, BAD, 8));
  SHOW(eventfd_write(fd, 4));
  SHOW(counted(fd));
  SHOW(counted(fd));
  SHOW(eventfd_write(fd, UINT64_MAX));
  SHOW(eventfd_write(fd, UINT64_MAX - 1));
  SHOW(eventfd_write(fd, 1));
  SHOW(ready(fd));
  SHOW(read(fd, BAD, 8));
  fd = eventfd(2, EFD_SEMAPHORE);
  SHOW(counted(fd));
  SHOW(counted(fd));
  pthread_t writer = later(fd);
  SHOW(counted(fd));
  pthread_join(writer, NULL);
}

static void timers(void) {
  SHOW(timerfd_create(CLOCK_PROCESS_CPUTIME_ID, 0));
  SHOW(timerfd_create(CLOCK_MONOTONIC, 1));
  int fd = timerfd_create(CLOCK_MONOTONIC, 0);
  struct itimerspec once = {{0, 0}, {0, 2000000}}, distant = {{7, 0}, {100, 0}}, old;
  SHOW(timerfd_settime(fd, 0, BAD, NULL));
  SHOW(timerfd_settime(fd, 8, &once, NULL));
  SHOW(timerfd_settime(fd, 0, &(struct itimerspec){{0, 0}, {0, -1}}, NULL));
  SHOW(timerfd_settime(eventfd(0, 0), 0, &once, NULL));
  SHOW(timerfd_gettime(fd, BAD));
  SHOW(write(fd, buffer, 8));
  SHOW(timerfd_settime(fd, 0, &distant, NULL));
  SHOW(ready(fd));
  SHOW(timerfd_settime(fd, 0, &once, &old));
  SHOW(old.it_interval.tv_sec == 7 && old.it_value.tv_sec > 50 && old.it_value.tv_sec <= 100);
  SHOW(read(fd, buffer, 7));
  SHOW(counted(fd));
  SHOW(timerfd_gettime(fd, &old) ?: old.it_value.tv_nsec);
  timerfd_settime(fd, 0, &once, NULL);
  SHOW(ready_after(fd, POLLIN));

  fd = timerfd_create(CLOCK_REALTIME, TFD_NONBLOCK);
  SHOW(counted(fd));
  struct itimerspec past = {{100, 0}, {0, 0}};
  clock_gettime(CLOCK_REALTIME, &past.it_value);
  past.it_value.tv_sec -= 250;
  SHOW(timerfd_settime(fd, TFD_TIMER_ABSTIME, &past, NULL));
  SHOW(ready_after(fd, POLLIN));
  SHOW(counted(fd));
  SHOW(counted(fd));
}

int main(void) {
  signal(SIGPIPE, count_broken_pipe);
  pipes();
  counters();
  timers();
}
