/* Socket options: what is stored, what is computed and what is refused. */
#include <netinet/tcp.h>

#include "sockets.h"

#define ROUND_TRIP(fd, level, which, value) \
  (SHOW(set_option(fd, level, which, value)), SHOW(option(fd, level, which)))

int main(void) {
  int tcp = bound(SOCK_STREAM, "127.0.0.1"), udp = socket(AF_INET6, SOCK_DGRAM, 0);
  int local = socket(AF_UNIX, SOCK_SEQPACKET, 0), all[] = {tcp, udp, local};
  for (int index = 0; index < 3; index++) {
    int fd = all[index];
    SHOW(option(fd, SOL_SOCKET, SO_TYPE));
    SHOW(option(fd, SOL_SOCKET, SO_DOMAIN));
    SHOW(option(fd, SOL_SOCKET, SO_PROTOCOL));
    SHOW(option(fd, SOL_SOCKET, SO_ACCEPTCONN));
    SHOW(option(fd, SOL_SOCKET, SO_KEEPALIVE));
    ROUND_TRIP(fd, SOL_SOCKET, SO_KEEPALIVE, 7);
    ROUND_TRIP(fd, SOL_SOCKET, SO_SNDBUF, 20000);
    ROUND_TRIP(fd, SOL_SOCKET, SO_RCVBUF, 1);
    ROUND_TRIP(fd, SOL_SOCKET, SO_TYPE, 1);
    ROUND_TRIP(fd, SOL_SOCKET, 9999, 1);
    ROUND_TRIP(fd, SOL_TCP, TCP_NODELAY, 1);
    ROUND_TRIP(fd, SOL_IP, IP_TOS, 0x10);
    ROUND_TRIP(fd, SOL_IPV6, IPV6_V6ONLY, 1);
    SHOW(isatty(fd));
    SHOW(lseek(fd, 0, SEEK_CUR));
  }
  ROUND_TRIP(tcp, SOL_TCP, TCP_KEEPIDLE, 30);
  ROUND_TRIP(tcp, SOL_TCP, TCP_KEEPIDLE, 0);
  ROUND_TRIP(tcp, SOL_IP, IP_TTL, 9);
  ROUND_TRIP(tcp, SOL_IP, IP_TTL, 256);
  ROUND_TRIP(udp, SOL_IPV6, IPV6_MULTICAST_HOPS, -1);
  SHOW(setsockopt(udp, SOL_IP, IP_MULTICAST_LOOP, "", 1));
  SHOW(option(udp, SOL_IP, IP_MULTICAST_LOOP));
  SHOW(option(tcp, SOL_IP, IP_MTU));

  socklen_t length = 99;
  SHOW(getsockopt(tcp, SOL_IP, IP_OPTIONS, buffer, &length));
  SHOW(length);
  length = 99;
  SHOW(getsockopt(tcp, SOL_SOCKET, SO_LINGER, buffer, &length));
  SHOW(length);
  SHOW(setsockopt(tcp, SOL_SOCKET, SO_LINGER, buffer, 4));
  SHOW(setsockopt(tcp, SOL_SOCKET, SO_REUSEADDR, buffer, 1));
  SHOW(setsockopt(tcp, SOL_SOCKET, SO_REUSEADDR, BAD, 4));
  SHOW(getsockopt(tcp, SOL_SOCKET, SO_REUSEADDR, BAD, &length));
  SHOW(getsockopt(tcp, SOL_SOCKET, SO_REUSEADDR, buffer, BAD));
  SHOW(getsockopt(tcp, SOL_SOCKET, SO_REUSEADDR, buffer, &(socklen_t){-1}));

  struct timeval time = {0, 1000000};
  SHOW(setsockopt(tcp, SOL_SOCKET, SO_RCVTIMEO, &time, sizeof time));
  time.tv_usec = 20000;
  SHOW(setsockopt(tcp, SOL_SOCKET, SO_RCVTIMEO, &time, sizeof time));
  listen(tcp, 1);
  SHOW(option(tcp, SOL_SOCKET, SO_ACCEPTCONN));
  SHOW(accept(tcp, NULL, NULL));
  connect_to(socket(AF_INET, SOCK_STREAM, 0), name_of(tcp));
  ready_after(tcp, POLLIN);
  int accepted = accept(tcp, NULL, NULL);
  SHOW(option(accepted, SOL_TCP, TCP_NODELAY));
  SHOW(option(accepted, SOL_SOCKET, SO_ACCEPTCONN));

  int pair[2];
  socketpair(AF_UNIX, SOCK_STREAM, 0, pair);
  SHOW(setsockopt(pair[0], SOL_SOCKET, SO_SNDTIMEO, &time, sizeof time));
  while (write(pair[0], buffer, sizeof buffer) > 0) continue;
  SHOW(errno == EAGAIN);
}
