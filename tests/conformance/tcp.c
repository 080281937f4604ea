/* TCP: naming, connecting, moving bytes, and every way for a connection to end. */
#include <netinet/tcp.h>

#include "sockets.h"

static int state(int fd) {
  struct tcp_info info;
  return getsockopt(fd, SOL_TCP, TCP_INFO, &info, &(socklen_t){sizeof info}) ? -1 : info.tcpi_state;
}

static void unconnected(void) {
  SHOW(socket(999, SOCK_STREAM, 0));
  SHOW(socket(AF_INET, SOCK_STREAM | 0x100, 0));
  SHOW(socket(AF_INET, SOCK_STREAM, IPPROTO_UDP));
  SHOW(socket(AF_INET, SOCK_RDM, 0));
  SHOW(listen(-1, 1));
  int fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
  name own = numeric("127.0.0.1");
  SHOW(listen(open(".", O_RDONLY), 1));
  SHOW(fcntl(fd, F_GETFL));
  SHOW(fcntl(fd, F_GETFD));
  SHOW(ready(fd));
  SHOW(state(fd));
  show_name("unbound", name_of(fd));
  SHOW(read(fd, buffer, 1));
  SHOW(write(fd, "x", 1));
  SHOW(broken_pipes);
  SHOW(accept(fd, NULL, NULL));
  SHOW(shutdown(fd, SHUT_RDWR));
  SHOW(shutdown(fd, 7));
  SHOW(getpeername(fd, &own.any, &own.length));
  SHOW(bind(fd, BAD, sizeof own.v4));
  SHOW(bind(fd, &own.any, 8));
  SHOW(bind(fd, &own.any, 1000));
  SHOW(bind_to(fd, numeric("::1")));
  SHOW(connect(fd, BAD, sizeof own.v4));
  SHOW(bind_to(fd, own));
  SHOW(bind_to(fd, own));
  SHOW(getsockname(fd, BAD, &own.length));
  SHOW(getsockname(fd, &own.any, BAD));
  own.length = 4;
  SHOW(getsockname(fd, &own.any, &own.length));
  SHOW(own.length);
}

static void sharing(int which) {
  int first = socket(AF_INET, SOCK_STREAM, 0), second = socket(AF_INET, SOCK_STREAM, 0);
  set_option(first, SOL_SOCKET, which, 1);
  bind_to(first, numeric("127.0.0.1"));
  SHOW(bind_to(second, name_of(first)));
  set_option(second, SOL_SOCKET, which, 1);
  SHOW(bind_to(second, name_of(first)));
  SHOW(listen(first, 1));
  SHOW(listen(second, 1));
}

static void connecting(const char *address) {
  int listener = bound(SOCK_STREAM | SOCK_NONBLOCK, address);
  name server = name_of(listener), from = {.length = sizeof from.local};
  int family = server.any.sa_family, fd = socket(family, SOCK_STREAM, 0);
  SHOW(connect_to(fd, server));
  int eager = socket(family, SOCK_STREAM | SOCK_NONBLOCK, 0);
  SHOW(connect_to(eager, server));
  SHOW(ready_after(eager, POLLOUT));
  SHOW(option(eager, SOL_SOCKET, SO_ERROR));
  SHOW(option(eager, SOL_SOCKET, SO_ERROR));
  SHOW(connect_to(eager, server));
  SHOW(listen(listener, 5));
  SHOW(state(listener));
  SHOW(ready(listener));
  SHOW(accept(listener, NULL, NULL));
  SHOW(accept4(listener, NULL, NULL, 1));
  SHOW(read(listener, buffer, 1));
  SHOW(queued(listener, FIONREAD));
  SHOW(connect_to(eager, server));
  SHOW(ready_after(eager, POLLOUT));
  SHOW(connect_to(eager, server));
  SHOW(connect_to(eager, server));
  SHOW(ready_after(listener, POLLIN));
  int accepted = TRY(accept4(listener, &from.any, &from.length, SOCK_CLOEXEC));
  SHOW(fcntl(accepted, F_GETFL));
  SHOW(fcntl(accepted, F_GETFD));
  show_name("from", from);
  show_name("accepted", name_of(accepted));
  SHOW(from.v4.sin_port == name_of(eager).v4.sin_port);
  SHOW(listen(accepted, 1));
  SHOW(connect_to(fd, server));
  ready_after(listener, POLLIN);
  close(listener);
  SHOW(ready_after(fd, POLLIN));
  SHOW(read(fd, buffer, 1));
}

static void transfer(void) {
  int pair[2];
  tcp_pair(pair);
  SHOW(state(pair[0]));
  SHOW(recv(pair[1], buffer, 9, MSG_DONTWAIT));
  SHOW(recv(pair[1], buffer, 9, MSG_ERRQUEUE));
  SHOW(recv(pair[1], buffer, 9, MSG_OOB));
  SHOW(read(pair[1], buffer, 0));
  SHOW(send(pair[0], BAD, 4, 0));
  SHOW(send(pair[0], "", 0, 0));
  SHOW(send(pair[0], "abcdefgh", 8, 0));
  SHOW(ready_after(pair[1], POLLIN));
  SHOW(queued(pair[1], FIONREAD));
  SHOW(queued(pair[1], TIOCOUTQ));
  SHOW(ioctl(pair[1], FIONREAD, BAD));
  SHOW(recv(pair[1], BAD, 3, 0));
  SHOW(recv(pair[1], buffer, 3, MSG_PEEK));
  SHOW(recv(pair[1], NULL, 2, MSG_TRUNC));
  pthread_t writer = later(pair[0]);
  name from = {.length = sizeof from.local};
  SHOW(recvfrom(pair[1], buffer, 14, MSG_WAITALL, &from.any, &from.length));
  printf("%.14s, name of %d\n", buffer, from.length);
  pthread_join(writer, NULL);
  struct timeval brief = {0, 10000};
  setsockopt(pair[1], SOL_SOCKET, SO_RCVTIMEO, &brief, sizeof brief);
  SHOW(read(pair[1], buffer, 1));
  tcp_pair(pair);
  show_bulk_transfer(pair[0], pair[1], 6 << 20);
  tcp_pair(pair);
  while (send(pair[0], buffer, sizeof buffer, MSG_DONTWAIT) > 0) continue;
  SHOW(errno == EAGAIN);
}

static void endings(void) {
  int pair[2];
  name peer = {.length = sizeof peer.local};
  puts("half closed");
  tcp_pair(pair);
  SHOW(shutdown(pair[0], SHUT_WR));
  SHOW(ready_after(pair[1], POLLRDHUP));
  SHOW(state(pair[1]));
  SHOW(read(pair[1], buffer, 1));
  SHOW(send(pair[0], "x", 1, MSG_NOSIGNAL));
  SHOW(write(pair[1], "x", 1));
  SHOW(shutdown(pair[1], SHUT_WR));
  SHOW(ready_after(pair[0], POLLRDHUP));
  SHOW(recv(pair[0], buffer, 9, MSG_WAITALL));
  SHOW(state(pair[0]));

  puts("closed");
  tcp_pair(pair);
  close(pair[0]);
  SHOW(ready_after(pair[1], POLLRDHUP));
  SHOW(write(pair[1], "x", 1));
  SHOW(ready_after(pair[1], POLLHUP));
  SHOW(read(pair[1], buffer, 1));
  SHOW(write(pair[1], "x", 1));
  SHOW(broken_pipes);
  SHOW(getpeername(pair[1], &peer.any, &peer.length));

  puts("closed with bytes unread");
  tcp_pair(pair);
  SHOW(write(pair[1], "x", 1));
  ready_after(pair[0], POLLIN);
  close(pair[0]);
  SHOW(ready_after(pair[1], POLLHUP));
  SHOW(read(pair[1], buffer, 1));
  SHOW(read(pair[1], buffer, 1));
  SHOW(shutdown(pair[1], SHUT_WR));

  puts("aborted");
  tcp_pair(pair);
  setsockopt(pair[0], SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
  close(pair[0]);
  SHOW(ready_after(pair[1], POLLHUP));
  SHOW(write(pair[1], "x", 1));
  SHOW(broken_pipes);

  puts("listener shut down");
  int listener = bound(SOCK_STREAM, "127.0.0.1");
  listen(listener, 1);
  SHOW(shutdown(listener, SHUT_RDWR));
  SHOW(accept(listener, NULL, NULL));
}

int main(void) {
  signal(SIGPIPE, count_broken_pipe);
  unconnected();
  sharing(SO_REUSEADDR);
  sharing(SO_REUSEPORT);
  connecting("127.0.0.1");
  connecting("::1");
  connecting("::ffff:127.0.0.1");
  transfer();
  endings();
}
