/* UDP: boundaries, control messages, refusals, batches, and IPv4 on an IPv6 socket. */
#include <time.h>

#include <linux/errqueue.h>

#include "sockets.h"

static void show_message(int fd, int flags, size_t control_room) {
  name from = {0};
  _Alignas(struct cmsghdr) unsigned char control[256];
  struct iovec parts[] = {{buffer, 2}, {buffer + 2, 2}};
  struct msghdr message = {&from, sizeof from.local, parts, 2, control, control_room, 0};
  ready_after(fd, POLLIN);
  if (SHOW(recvmsg(fd, &message, flags)) < 0) return;
  from.length = message.msg_namelen;
  show_name("from", from);
  printf("flags %#x, control of %zu\n", message.msg_flags, message.msg_controllen);
  for (struct cmsghdr *part = CMSG_FIRSTHDR(&message); part; part = CMSG_NXTHDR(&message, part)) {
    printf("  level %d type %d:", part->cmsg_level, part->cmsg_type);
    for (size_t index = 0; index < part->cmsg_len - CMSG_LEN(0); index++)
      printf(" %02x", part->cmsg_level == SOL_SOCKET ? 0 : CMSG_DATA(part)[index]);
    puts("");
  }
}

static void datagrams(const char *address) {
  int server = bound(SOCK_DGRAM, address), client = bound(SOCK_DGRAM, address);
  name to = name_of(server);
  SHOW(ready(server));
  SHOW(listen(server, 1));
  SHOW(accept(server, NULL, NULL));
  SHOW(write(client, "x", 1));
  SHOW(sendto(client, BAD, 1, 0, &to.any, to.length));
  SHOW(sendto(client, "x", 1, 0, BAD, to.length));
  SHOW(sendto(client, "x", 1, 0, &to.any, 4));
  SHOW(sendto(client, buffer, 65528, 0, &to.any, to.length));
  SHOW(send_to(client, "x", numeric(address)));
  SHOW(recv(server, buffer, 9, MSG_DONTWAIT));
  SHOW(send_to(client, "", to));
  SHOW(ready_after(server, POLLIN));
  SHOW(recv(server, buffer, 9, 0));
  SHOW(send_to(client, "first", to));
  SHOW(send_to(client, "second", to));
  SHOW(recv(server, NULL, 0, MSG_PEEK | MSG_TRUNC));
  SHOW(queued(server, FIONREAD));
  show_message(server, 0, 0);
  SHOW(recv(server, BAD, 9, 0));
  SHOW(recv(server, buffer, 9, MSG_DONTWAIT));
  SHOW(recvmsg(server, BAD, 0));
  SHOW(sendmsg(client, BAD, 0));
  SHOW(sendmsg(client, &(struct msghdr){.msg_iov = BAD, .msg_iovlen = 1}, 0));
  SHOW(sendmsg(client, &(struct msghdr){.msg_iov = BAD, .msg_iovlen = 5000}, 0));

  set_option(server, SOL_SOCKET, SO_TIMESTAMP, 1);
  set_option(server, SOL_IP, IP_PKTINFO, 1);
  set_option(server, SOL_IP, IP_RECVTOS, 1);
  set_option(server, SOL_IPV6, IPV6_RECVPKTINFO, 1);
  set_option(server, SOL_IPV6, IPV6_RECVTCLASS, 1);
  send_to(client, "abc", to);
  show_message(server, MSG_PEEK, 256);
  show_message(server, MSG_PEEK, 52);
  show_message(server, 0, 8);

  /* Once connected to itself, the server keeps its port and is closed to the client. */
  SHOW(connect_to(server, to));
  SHOW(send_to(client, "lost", to));
  SHOW(recv(client, buffer, 9, MSG_DONTWAIT));
  SHOW(connect_to(client, to));
  SHOW(write(client, "x", 1));
  SHOW(ready_after(client, POLLIN));
  SHOW(read(client, buffer, 9));
  SHOW(ready(client));
  set_option(client, SOL_IP, IP_RECVERR, 1);
  set_option(client, SOL_IPV6, IPV6_RECVERR, 1);
  SHOW(write(client, "xyz", 3));
  show_message(client, MSG_ERRQUEUE, 256);
  SHOW(recv(client, buffer, 9, MSG_ERRQUEUE));
  SHOW(ready(client));
  SHOW(connect(client, &(struct sockaddr){.sa_family = AF_UNSPEC}, sizeof(struct sockaddr)));
  show_name("dissolved", name_of(client));
  SHOW(getpeername(client, &to.any, &to.length));
}

static void families(void) {
  int four = bound(SOCK_DGRAM, "127.0.0.1"), six = bound(SOCK_DGRAM, "::ffff:127.0.0.1");
  name plain = numeric("127.0.0.1"), mapped = numeric("::ffff:127.0.0.1");
  plain.v4.sin_port = name_of(six).v4.sin_port;
  SHOW(bind_to(socket(AF_INET, SOCK_DGRAM, 0), plain));
  SHOW(send_to(four, "to6", plain));
  show_message(six, 0, 0);
  SHOW(send_to(six, "to4", name_of(four)));
  show_message(four, 0, 0);
  SHOW(set_option(six, SOL_IPV6, IPV6_V6ONLY, 1));
  int only = socket(AF_INET6, SOCK_DGRAM, 0);
  SHOW(set_option(only, SOL_IPV6, IPV6_V6ONLY, 1));
  SHOW(bind_to(only, mapped));
  SHOW(connect_to(only, name_of(six)));
  SHOW(connect_to(only, plain));
}

static void chosen_source(void) {
  int server = bound(SOCK_DGRAM, "127.0.0.1"), client = bound(SOCK_DGRAM, "127.0.0.1");
  name to = name_of(server);
  struct {
    struct cmsghdr header;
    struct in_pktinfo info;
  } control = {{CMSG_LEN(sizeof control.info), SOL_IP, IP_PKTINFO}, {0, numeric("127.0.0.9").v4.sin_addr, {0}}};
  struct msghdr message = {&to, to.length, &(struct iovec){"hi", 2}, 1, &control, sizeof control, 0};
  SHOW(sendmsg(client, &message, 0));
  show_message(server, 0, 0);
  control.header.cmsg_len = 999;
  SHOW(sendmsg(client, &message, 0));
  message.msg_control = BAD;
  SHOW(sendmsg(client, &message, 0));
}

static void batches(void) {
  int server = bound(SOCK_DGRAM, "127.0.0.1"), client = bound(SOCK_DGRAM, "127.0.0.1");
  connect_to(client, name_of(server));
  struct iovec parts[] = {{buffer, 5}, {buffer, 20}, {BAD, 1}};
  struct mmsghdr messages[3];
  for (int index = 0; index < 3; index++)
    messages[index] = (struct mmsghdr){{.msg_iov = &parts[index], .msg_iovlen = 1}, 0};
  SHOW(sendmmsg(client, BAD, 1, 0));
  SHOW(sendmmsg(client, messages, 3, 0));
  SHOW(recvmmsg(server, messages, 2, 0, NULL));
  printf("%u %u\n", messages[0].msg_len, messages[1].msg_len);
  SHOW(recvmmsg(server, messages, 2, MSG_DONTWAIT, NULL));
  SHOW(recvmmsg(server, messages, 2, 0, BAD));
  SHOW(write(client, "x", 1));
  SHOW(recvmmsg(server, messages, 2, MSG_WAITFORONE, NULL));
  SHOW(write(client, "x", 1));
  pthread_t writer = later(client);
  SHOW(recvmmsg(server, messages, 2, 0, NULL));
  printf("%u %u\n", messages[0].msg_len, messages[1].msg_len);
  pthread_join(writer, NULL);
  SHOW(shutdown(server, SHUT_RD));
  SHOW(read(server, buffer, 1));
}

int main(void) {
  datagrams("127.0.0.1");
  datagrams("::1");
  datagrams("::ffff:127.0.0.1");
  families();
  chosen_source();
  batches();
}
