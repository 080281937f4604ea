/* Options and flags that change what a socket is given. */
#include <linux/filter.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>

#include "sockets.h"

#define ATTACH(fd, which, code) \
  setsockopt(fd, SOL_SOCKET, which, &(struct sock_fprog){sizeof code / sizeof *code, code}, sizeof(struct sock_fprog))

/* Receives a datagram, and shows its control messages. */
static void show_datagram(int fd) {
  char control[256];
  struct msghdr message = {NULL, 0, &(struct iovec){buffer, 99}, 1, control, sizeof control, 0};
  long count = recvmsg(fd, &message, 0);
  printf("\"%.*s\"", (int)count, buffer);
  for (struct cmsghdr *one = CMSG_FIRSTHDR(&message); one; one = CMSG_NXTHDR(&message, one))
    printf(", kind %d: %d", one->cmsg_type, one->cmsg_level == SOL_IP ? *CMSG_DATA(one) : 0);
  printf("\n");
}

static void deferred_accept(void) {
  int listener = bound(SOCK_STREAM | SOCK_NONBLOCK, "127.0.0.1"), watcher = epoll_create1(0);
  struct epoll_event event = {.events = EPOLLIN | EPOLLET};
  SHOW(set_option(listener, SOL_TCP, TCP_DEFER_ACCEPT, 1));
  listen(listener, 4);
  epoll_ctl(watcher, EPOLL_CTL_ADD, listener, &event);
  int silent = socket(AF_INET, SOCK_STREAM, 0), talker = socket(AF_INET, SOCK_STREAM, 0);
  connect_to(silent, name_of(listener));
  connect_to(talker, name_of(listener));
  SHOW(epoll_wait(watcher, &event, 1, 0));
  SHOW(accept(listener, NULL, NULL));
  write(talker, "hi", 2);
  SHOW(epoll_wait(watcher, &event, 1, 9000));
  SHOW(recv(accept(listener, NULL, NULL), buffer, 9, MSG_DONTWAIT));
  /* The other is let through in the end. */
  SHOW(epoll_wait(watcher, &event, 1, 9000));
  SHOW(recv(accept(listener, NULL, NULL), buffer, 9, MSG_DONTWAIT));
}

static void fast_open(void) {
  int listener = bound(SOCK_STREAM, "127.0.0.1");
  listen(listener, 1);
  name to = name_of(listener);
  SHOW(sendto(socket(AF_INET, SOCK_STREAM, 0), "hi", 2, MSG_FASTOPEN, &to.any, to.length));
  SHOW(read(accept(listener, NULL, NULL), buffer, 9));
}

static void datagrams(void) {
  int receiver = bound(SOCK_DGRAM, "127.0.0.1"), sender = socket(AF_INET, SOCK_DGRAM, 0);
  connect_to(sender, name_of(receiver));
  SHOW(send(sender, "one ", 4, MSG_MORE));
  SHOW(ready(receiver) & POLLIN);
  SHOW(send(sender, "datagram", 8, 0));
  show_datagram(receiver);

  set_option(receiver, SOL_SOCKET, SO_TIMESTAMP, 1);
  set_option(receiver, SOL_SOCKET, SO_TIMESTAMPNS, 1);
  set_option(receiver, SOL_IP, IP_RECVTTL, 1);
  set_option(receiver, SOL_IP, IP_RECVTOS, 1);
  set_option(sender, SOL_IP, IP_TTL, 255);
  set_option(sender, SOL_IP, IP_TOS, 0x10);
  send(sender, "marked", 6, 0);
  show_datagram(receiver);
  struct {
    size_t length;
    int level, kind, hops;
  } control = {CMSG_LEN(sizeof(int)), SOL_IP, IP_TTL, 7};
  sendmsg(sender, &(struct msghdr){NULL, 0, &(struct iovec){"own", 3}, 1, &control, sizeof control, 0}, 0);
  show_datagram(receiver);
}

static void filters(void) {
  /* Keeps three bytes of what starts with a K and has come over UDP. */
  struct sock_filter trim[] = {
      BPF_STMT(BPF_LD | BPF_B | BPF_ABS, SKF_NET_OFF + 9), BPF_JUMP(BPF_JMP | BPF_JEQ, IPPROTO_UDP, 0, 3),
      BPF_STMT(BPF_LD | BPF_B | BPF_ABS, 8),               BPF_JUMP(BPF_JMP | BPF_JEQ, 'K', 0, 1),
      BPF_STMT(BPF_RET, 8 + 3),                            BPF_STMT(BPF_RET, 0),
  };
  struct sock_filter endless[] = {BPF_STMT(BPF_LD | BPF_IMM, 0)};
  int receiver = bound(SOCK_DGRAM, "127.0.0.1"), sender = socket(AF_INET, SOCK_DGRAM, 0);
  SHOW(set_option(receiver, SOL_SOCKET, SO_DETACH_FILTER, 0));
  SHOW(ATTACH(receiver, SO_ATTACH_FILTER, endless));
  SHOW(ATTACH(receiver, SO_ATTACH_FILTER, trim));
  send_to(sender, "", name_of(receiver));
  send_to(sender, "Lost", name_of(receiver));
  send_to(sender, "Kept", name_of(receiver));
  show_datagram(receiver);
  SHOW(set_option(receiver, SOL_SOCKET, SO_DETACH_FILTER, 0));
  send_to(sender, "Whole", name_of(receiver));
  show_datagram(receiver);

  struct sock_filter by_first_byte[] = {
      BPF_STMT(BPF_LD | BPF_B | BPF_ABS, 0), BPF_STMT(BPF_ALU | BPF_MOD, 2), BPF_STMT(BPF_RET | BPF_A, 0)};
  int sharing[2];
  name shared = numeric("127.0.0.1");
  for (int index = 0; index < 2; index++) {
    sharing[index] = socket(AF_INET, SOCK_DGRAM, 0);
    set_option(sharing[index], SOL_SOCKET, SO_REUSEPORT, 1);
    bind_to(sharing[index], shared);
    shared = name_of(sharing[index]);
  }
  SHOW(ATTACH(sharing[1], SO_ATTACH_REUSEPORT_CBPF, by_first_byte));
  send_to(sender, "1", shared);
  send_to(sender, "0", shared);
  show_datagram(sharing[0]);
  show_datagram(sharing[1]);
}

int main(void) {
  deferred_accept();
  fast_open();
  datagrams();
  filters();
}
