/* signalfd, alone and under poll and epoll. */
#include <poll.h>
#include <sys/epoll.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/time.h>

#include "children.h"

static void take(int fd) {
  struct signalfd_siginfo records[4];
  long length = SHOW(read(fd, records, sizeof records));
  for (struct signalfd_siginfo *r = records; length > 0; r++, length -= sizeof *r)
    printf("%d: code %d, own %d, status %d, value %d\n", r->ssi_signo, r->ssi_code, (pid_t)r->ssi_pid == getpid(), r->ssi_status, r->ssi_int);
}

static int is_ready(int fd) { return poll(&(struct pollfd){fd, POLLIN | POLLOUT, 0}, 1, 0); }

int main(void) {
  sigset_t all, one;
  char byte;
  sigfillset(&all), sigemptyset(&one), sigaddset(&one, SIGUSR2);
  sigprocmask(SIG_BLOCK, &all, NULL);
  SHOW(signalfd(-1, &all, 1));
  SHOW(signalfd(1, &all, 0));
  SHOW(signalfd(99, &all, 0));
  SHOW(syscall(SYS_signalfd4, -1, &all, 4, 0));
  int quick = signalfd(-1, &one, SFD_NONBLOCK), slow = signalfd(-1, &all, SFD_CLOEXEC);
  SHOW(read(quick, &byte, 1));
  SHOW(write(quick, &byte, 1));
  kill(getpid(), SIGUSR1);
  SHOW(is_ready(quick) * 10 + is_ready(slow));
  take(quick);
  SHOW(signalfd(quick, &all, 0) == quick);
  sigqueue(getpid(), SIGRTMIN, (union sigval){.sival_int = 7});
  sigqueue(getpid(), SIGRTMIN, (union sigval){.sival_int = 8});
  take(quick);

  /* A child reads its own signals through the same file. */
  raise(SIGUSR1);
  pid_t child = CHILD(SHOW(is_ready(slow)), take(slow), fflush(stdout), _exit(3));
  until_asleep(child);
  kill(child, SIGTERM);
  SHOW(end_of(child));
  take(slow);
  setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 10000}, NULL);
  take(slow);

  int epoll = epoll_create1(0);
  struct epoll_event event = {.events = EPOLLIN | EPOLLET};
  SHOW(epoll_ctl(epoll, EPOLL_CTL_ADD, slow, &event));
  SHOW(epoll_wait(epoll, &event, 1, 0));
  child = CHILD(usleep(10000));
  SHOW(epoll_wait(epoll, &event, 1, -1));
  SHOW(end_of(child) + epoll_wait(epoll, &event, 1, 0));
  kill(getpid(), SIGHUP);
  SHOW(epoll_wait(epoll, &event, 1, 0));
  take(slow);
}
