/* Reads that wait for more than one byte: MSG_WAITALL with MSG_PEEK, and SO_RCVLOWAT. */
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/time.h>

#include "sockets.h"

static void nothing(int number) { (void)number; }

/* Receives while eight more bytes are on their way. */
static long receive_early(int pair[2], size_t size, int flags) {
  pthread_t thread = later(pair[0]);
  long count = recv(pair[1], buffer, size, flags);
  pthread_join(thread, NULL);
  return count;
}

/* Leaves two bytes to read. */
static void start_again(int pair[2]) {
  while (recv(pair[1], buffer, sizeof buffer, MSG_DONTWAIT) > 0) continue;
  write(pair[0], "ab", 2);
  while (queued(pair[1], FIONREAD) < 2) usleep(1000);
}

static int is_selected(int fd) {
  fd_set set;
  FD_ZERO(&set);
  FD_SET(fd, &set);
  return select(fd + 1, &set, NULL, NULL, &(struct timeval){0, 0});
}

static void peeks(void) {
  int pair[2];
  tcp_pair(pair);
  start_again(pair);
  SHOW(recv(pair[1], buffer, 10, MSG_PEEK | MSG_WAITALL | MSG_DONTWAIT));
  SHOW(receive_early(pair, 10, MSG_PEEK | MSG_WAITALL));
  printf("%.10s\n", buffer);
  SHOW(queued(pair[1], FIONREAD));

  /* A signal, a timeout and the end of the stream each give what there is. */
  sigaction(SIGALRM, &(struct sigaction){.sa_handler = nothing, .sa_flags = SA_RESTART}, NULL);
  setitimer(ITIMER_REAL, &(struct itimerval){{0, 10000}, {0, 10000}}, NULL);
  SHOW(recv(pair[1], buffer, 11, MSG_PEEK | MSG_WAITALL));
  setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
  setsockopt(pair[1], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){0, 10000}, sizeof(struct timeval));
  SHOW(recv(pair[1], buffer, 11, MSG_PEEK | MSG_WAITALL));
  setsockopt(pair[1], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){0}, sizeof(struct timeval));
  close(pair[0]);
  SHOW(recv(pair[1], buffer, 11, MSG_PEEK | MSG_WAITALL));

  socketpair(AF_UNIX, SOCK_STREAM, 0, pair);
  start_again(pair);
  SHOW(recv(pair[1], buffer, 10, MSG_PEEK | MSG_WAITALL));
}

static void low_water_mark(int pair[2]) {
  SHOW(set_option(pair[1], SOL_SOCKET, SO_RCVLOWAT, 0));
  SHOW(option(pair[1], SOL_SOCKET, SO_RCVLOWAT));
  SHOW(set_option(pair[1], SOL_SOCKET, SO_RCVLOWAT, 5));
  int watcher = epoll_create1(0);
  struct epoll_event event = {.events = EPOLLIN | EPOLLET};
  epoll_ctl(watcher, EPOLL_CTL_ADD, pair[1], &event);
  start_again(pair);
  SHOW(ready(pair[1]) & POLLIN);
  SHOW(is_selected(pair[1]));
  SHOW(epoll_wait(watcher, &event, 1, 0));
  write(pair[0], "cde", 3);
  SHOW(epoll_wait(watcher, &event, 1, 2000));
  SHOW(is_selected(pair[1]));

  start_again(pair);
  SHOW(recv(pair[1], buffer, 2, MSG_PEEK));
  SHOW(recv(pair[1], buffer, 99, MSG_DONTWAIT));
  start_again(pair);
  SHOW(receive_early(pair, 99, 0));
  start_again(pair);
  SHOW(receive_early(pair, 4, 0));

  start_again(pair);
  struct mmsghdr message = {.msg_hdr = {.msg_iov = &(struct iovec){buffer, 9}, .msg_iovlen = 1}};
  pthread_t thread = later(pair[0]);
  SHOW(recvmmsg(pair[1], &message, 1, MSG_WAITALL, NULL));
  SHOW(message.msg_len);
  pthread_join(thread, NULL);

  start_again(pair);
  shutdown(pair[0], SHUT_WR);
  SHOW(ready_after(pair[1], POLLIN) & POLLIN);
  SHOW(read(pair[1], buffer, 99));
}

int main(void) {
  int pair[2];
  peeks();
  tcp_pair(pair);
  low_water_mark(pair);
  socketpair(AF_UNIX, SOCK_STREAM, 0, pair);
  low_water_mark(pair);

  /* No more has arrived than the receive buffer holds. */
  int listener = bound(SOCK_STREAM, "127.0.0.1"), client = socket(AF_INET, SOCK_STREAM, 0);
  set_option(listener, SOL_SOCKET, SO_RCVBUF, 4096);
  listen(listener, 1);
  connect_to(client, name_of(listener));
  int server = accept(listener, NULL, NULL);
  SHOW(send(client, buffer, 20000, MSG_DONTWAIT) > 8192);
  ready_after(server, POLLIN);
  SHOW(queued(server, FIONREAD) <= option(server, SOL_SOCKET, SO_RCVBUF));
}
