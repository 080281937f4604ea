/* Where a write to a stream can fall short, and the calls that wait rather than do so. */
#include <sys/mman.h>
#include <sys/sendfile.h>

#include "sockets.h"

enum { BULK = 6 << 20 };
static char bulk[BULK];

/* Says whether a write of `size` bytes that follows POLLOUT is always taken whole. */
static int is_whole_when_writable(int fd, long size) {
  while (ready(fd) & POLLOUT)
    if (send(fd, bulk, size, MSG_DONTWAIT) != size) return 0;
  return 1;
}

/* Says whether writes of `size` bytes end with EAGAIN, and none is cut. */
static int is_never_cut(int fd, long size) {
  long count;
  while ((count = send(fd, bulk, size, MSG_DONTWAIT)) == size) continue;
  return count == -1 && errno == EAGAIN;
}

static int unix_writer(int type, int size) {
  int pair[2];
  socketpair(AF_UNIX, type, 0, pair);
  set_option(pair[0], SOL_SOCKET, SO_SNDBUF, size);
  return pair[0];
}

static void *count_until_end(void *fd) {
  long total = 0;
  usleep(5000);
  for (long count; (count = read((int)(long)fd, buffer, sizeof buffer)) > 0;) total += count;
  return (void *)total;
}

static void blocking_calls(int pair[2]) {
  pthread_t thread;
  void *total;
  int file = memfd_create("bulk", 0), ends[2];
  write(file, bulk, BULK);
  set_option(pair[0], SOL_SOCKET, SO_SNDBUF, 20000);
  pthread_create(&thread, NULL, count_until_end, (void *)(long)pair[1]);
  off_t offset = 5;
  SHOW(sendfile(pair[0], file, &offset, BULK));
  SHOW(offset);

  struct iovec parts[] = {{bulk, 3}, {bulk, BULK}, {bulk, 7}};
  struct mmsghdr messages[3];
  for (int index = 0; index < 3; index++)
    messages[index] = (struct mmsghdr){.msg_hdr = {.msg_iov = &parts[index], .msg_iovlen = 1}};
  SHOW(sendmmsg(pair[0], messages, 3, 0));
  SHOW(messages[1].msg_len);

  pipe(ends);
  int whole = 0;
  for (int round = 0; round < 60; round++) {
    write(ends[1], bulk, 60000);
    whole += splice(ends[0], NULL, pair[0], NULL, BULK, 0) == 60000;
  }
  SHOW(whole);
  close(pair[0]);
  pthread_join(thread, &total);
  SHOW(total);
}

int main(void) {
  int pair[2];
  tcp_pair(pair);
  SHOW(is_whole_when_writable(pair[0], 1001));
  SHOW(is_whole_when_writable(unix_writer(SOCK_STREAM, 100000), 100001));
  SHOW(is_never_cut(unix_writer(SOCK_STREAM, 100000), 30001));
  SHOW(is_never_cut(unix_writer(SOCK_STREAM, 1), 2001));
  SHOW(send(unix_writer(SOCK_STREAM, 200000), bulk, 350000, MSG_DONTWAIT));
  SHOW(send(unix_writer(SOCK_DGRAM, 200000), bulk, 350000, MSG_DONTWAIT));
  SHOW(send(unix_writer(SOCK_DGRAM, 10000), bulk, 20000 - 32, MSG_DONTWAIT));
  SHOW(send(unix_writer(SOCK_DGRAM, 10000), bulk, 20000 - 31, MSG_DONTWAIT));

  /* A larger receive buffer holds more datagrams. */
  int receiver = bound(SOCK_DGRAM, "127.0.0.1"), sender = socket(AF_INET, SOCK_DGRAM, 0), count = 0;
  set_option(receiver, SOL_SOCKET, SO_RCVBUF, 200000);
  connect_to(sender, name_of(receiver));
  for (int index = 0; index < 6; index++) send(sender, bulk, 60000, 0);
  while (count < 6 && ready_after(receiver, POLLIN) & POLLIN) count += recv(receiver, buffer, 1, 0);
  SHOW(count);

  tcp_pair(pair);
  blocking_calls(pair);
  socketpair(AF_UNIX, SOCK_STREAM, 0, pair);
  blocking_calls(pair);
}
