/* Named pipes, and splice and tee. */
#include <poll.h>
#include <sys/socket.h>

#include "children.h"
#include "files.h"

static char bytes[1 << 16];

static int events_of(int fd) {
  struct pollfd polled = {fd, POLLIN | POLLOUT, 0};
  poll(&polled, 1, 0);
  return polled.revents;
}

static void take(int fd) { show_bytes("read", bytes, read(fd, bytes, 64)); }

static void nothing(int signal) { (void)signal; }

static void named(void) {
  SHOW(mkfifo("fifo", 0600));
  TRY(open("fifo", O_WRONLY | O_NONBLOCK));
  int reader = open("fifo", O_RDONLY | O_NONBLOCK);
  SHOW(events_of(reader));
  take(reader);
  int one = open("fifo", O_WRONLY), two = open("fifo", O_WRONLY | O_TRUNC);
  take(reader);
  SHOW(write(one, "a", 1) + write(two, "b", 1) + close(one));
  SHOW(events_of(reader));
  SHOW(close(two) + events_of(reader));
  take(reader);
  SHOW(events_of(reader));
  SHOW(lseek(reader, 0, SEEK_SET));
  SHOW(fchmod(reader, 0640) + status_of(reader).st_mode);
  show_status("fifo");
  one = open("fifo", O_WRONLY);
  SHOW(write(one, "lost", 4) + close(reader) + events_of(one));
  SHOW(write(one, "a", 1));
  close(one);
  int both = open("fifo", O_RDWR);
  SHOW(write(both, "new", 3) + events_of(both));
  take(both);
  close(both);

  /* Each side waits for the other, even one that has come and gone. */
  pid_t child = CHILD(take(open("fifo", O_RDONLY)));
  until_asleep(child);
  one = open("fifo", O_WRONLY | O_NONBLOCK);
  SHOW(write(one, "first", 5) + close(one) + end_of(child));
  until_asleep(child = CHILD(_exit(write(open("fifo", O_WRONLY), "second", 6))));
  take(reader = open("fifo", O_RDONLY));
  SHOW(end_of(child) + close(reader));
  sigaction(SIGUSR1, &(struct sigaction){.sa_handler = nothing}, NULL);
  until_asleep(child = CHILD(TRY(open("fifo", O_RDONLY)), TRY(open("fifo", O_WRONLY | O_NONBLOCK))));
  SHOW(kill(child, SIGUSR1) + end_of(child));
}

static void spliced(void) {
  int a[2], b[2], sockets[2];
  loff_t at = 2;
  put("in", "0123456789");
  int in = open("in", O_RDONLY), out = open("out", O_WRONLY | O_CREAT, 0600);
  SHOW(pipe(a) + pipe(b) + socketpair(AF_UNIX, SOCK_STREAM, 0, sockets));
  SHOW(splice(in, NULL, out, NULL, 4, 0));
  SHOW(splice(a[0], NULL, a[1], NULL, 4, 0));
  SHOW(splice(a[0], &at, out, NULL, 4, 0));
  SHOW(splice(a[1], NULL, out, NULL, 4, 0));
  SHOW(splice(in, NULL, a[1], NULL, 4, 64));
  SHOW(splice(a[0], NULL, out, NULL, 4, SPLICE_F_NONBLOCK));
  SHOW(tee(in, a[1], 4, 0));
  SHOW(splice(in, &at, a[1], NULL, 4, 0) + splice(in, NULL, a[1], NULL, 100, 0));
  SHOW(at * 100 + lseek(in, 0, SEEK_CUR));
  SHOW(tee(a[0], b[1], 3, 0) + splice(a[0], NULL, b[1], NULL, 2, 0));
  take(b[0]);
  SHOW(splice(a[0], NULL, out, &at, 3, 0));
  show_file("out");
  SHOW(splice(a[0], NULL, sockets[0], NULL, 100, 0));
  SHOW(splice(sockets[1], NULL, b[1], NULL, 100, 0));
  take(b[0]);
  SHOW(write(b[1], bytes, sizeof bytes));
  SHOW(splice(in, &at, b[1], NULL, 1, SPLICE_F_NONBLOCK));
  SHOW(close(b[0]) + splice(in, &at, b[1], NULL, 1, 0));
  SHOW(close(a[1]) + splice(a[0], NULL, out, NULL, 4, 0));
}

int main(void) {
  signal(SIGPIPE, SIG_IGN);
  named();
  spliced();
}
