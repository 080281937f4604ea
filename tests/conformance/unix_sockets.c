/* Unix sockets: the three kinds, their names, and passing files and credentials. */
#include <stddef.h>
#include <sys/stat.h>

#include "sockets.h"

static name path(const char *text) {
  name result = {.local = {AF_UNIX, ""}, .length = sizeof result.local};
  strcpy(result.local.sun_path, text);
  return result;
}

static void pairs(int type) {
  int pair[2];
  printf("type %d\n", type);
  SHOW(socketpair(AF_UNIX, type, 0, BAD));
  SHOW(socketpair(AF_UNIX, type | SOCK_NONBLOCK, 0, pair));
  SHOW(name_of(pair[0]).length);
  SHOW(ready(pair[0]));
  SHOW(write(pair[0], "abc", 3));
  SHOW(write(pair[0], "defg", 4));
  SHOW(queued(pair[1], FIONREAD));
  SHOW(queued(pair[0], TIOCOUTQ) > 0);
  SHOW(read(pair[1], buffer, 2));
  SHOW(read(pair[1], buffer, 9));
  SHOW(read(pair[1], buffer, 9));
  while (write(pair[0], buffer, 1000) > 0) continue;
  SHOW(errno == EAGAIN);
  SHOW(ready(pair[0]));
  while (read(pair[1], buffer, sizeof buffer) > 0) continue;
  SHOW(ready(pair[0]));
  SHOW(shutdown(pair[1], SHUT_RD));
  SHOW(write(pair[0], "x", 1));
  SHOW(read(pair[1], buffer, 1));
  SHOW(write(pair[1], "x", 1));
  close(pair[0]);
  SHOW(ready(pair[1]));
  SHOW(read(pair[1], buffer, 1));
  SHOW(write(pair[1], "x", 1));
  SHOW(write(pair[1], "x", 1));
}

static void names(void) {
  int listener = socket(AF_UNIX, SOCK_STREAM, 0), fd = socket(AF_UNIX, SOCK_STREAM, 0);
  SHOW(ready(fd));
  SHOW(read(fd, buffer, 1));
  SHOW(write(fd, "x", 1));
  SHOW(listen(listener, 1));
  SHOW(connect_to(fd, path("door")));
  SHOW(bind_to(listener, path("missing/door")));
  SHOW(bind_to(listener, path("door")));
  SHOW(bind_to(fd, path("door")));
  struct stat status;
  SHOW(stat("door", &status) == 0 && S_ISSOCK(status.st_mode));
  SHOW(connect_to(fd, path("door")));
  SHOW(connect_to(fd, path(".")));
  SHOW(listen(listener, 5));
  SHOW(connect_to(socket(AF_UNIX, SOCK_DGRAM, 0), path("door")));
  SHOW(rename("door", "gate"));
  SHOW(connect_to(fd, path("gate")));
  SHOW(connect_to(fd, path("gate")));
  name other = {.length = sizeof other.local};
  int accepted = TRY(accept(listener, &other.any, &other.length));
  SHOW(other.length);
  other.length = sizeof other.local;
  SHOW(getpeername(fd, &other.any, &other.length));
  printf("%s, length %d\n", other.local.sun_path, other.length);
  struct ucred who;
  SHOW(getsockopt(accepted, SOL_SOCKET, SO_PEERCRED, &who, &(socklen_t){sizeof who}));
  SHOW(who.pid == getpid() && who.uid == geteuid() && who.gid == getegid());
  close(listener);
  SHOW(connect_to(socket(AF_UNIX, SOCK_STREAM, 0), path("gate")));
  show_bulk_transfer(fd, accepted, 1 << 20);

  /* The kernel picks the abstract name, so that it is no one else's. */
  int server = socket(AF_UNIX, SOCK_DGRAM, 0), client = socket(AF_UNIX, SOCK_DGRAM, 0);
  SHOW(bind(server, &other.any, offsetof(struct sockaddr_un, sun_path)));
  SHOW(name_of(server).length);
  SHOW(bind_to(client, name_of(server)));
  SHOW(write(client, "x", 1));
  SHOW(bind_to(client, path("client")));
  SHOW(send_to(client, "hello", name_of(server)));
  other.length = sizeof other.local;
  SHOW(recvfrom(server, buffer, 9, 0, &other.any, &other.length));
  printf("%s, length %d\n", other.local.sun_path, other.length);
  SHOW(connect_to(server, name_of(server)));
  SHOW(send_to(client, "hello", name_of(server)));
}

static long pass(int fd, int first, int second) {
  struct {
    struct cmsghdr header;
    int fds[2];
  } control = {{CMSG_LEN(sizeof control.fds), SOL_SOCKET, SCM_RIGHTS}, {first, second}};
  return sendmsg(fd, &(struct msghdr){NULL, 0, &(struct iovec){"fd", 2}, 1, &control, sizeof control, 0}, 0);
}

/* Receives, and writes a byte to each passed file before closing it. */
static void take(int fd, size_t room, int flags) {
  _Alignas(struct cmsghdr) char control[128];
  struct msghdr message = {NULL, 0, &(struct iovec){buffer, 99}, 1, control, room, 0};
  SHOW(recvmsg(fd, &message, flags));
  printf("flags %#x, control of %zu\n", message.msg_flags, message.msg_controllen);
  for (struct cmsghdr *part = CMSG_FIRSTHDR(&message); part; part = CMSG_NXTHDR(&message, part)) {
    int *numbers = (int *)CMSG_DATA(part);
    if (part->cmsg_type == SCM_CREDENTIALS) SHOW(numbers[0] == getpid());
    for (size_t index = 0; part->cmsg_type == SCM_RIGHTS && CMSG_LEN(index * 4) < part->cmsg_len; index++) {
      SHOW(fcntl(numbers[index], F_GETFD));
      SHOW(write(numbers[index], "x", 1));
      close(numbers[index]);
    }
  }
}

static void rights(int type) {
  int pair[2], ends[2];
  socketpair(AF_UNIX, type, 0, pair);
  SHOW(pipe(ends));
  SHOW(pass(pair[0], ends[1], 999));
  for (int count = 0; count < 5; count++) pass(pair[0], ends[1], ends[1]);
  close(ends[1]);
  take(pair[1], 128, MSG_PEEK);
  take(pair[1], 128, MSG_CMSG_CLOEXEC);
  take(pair[1], CMSG_LEN(4), 0);
  take(pair[1], 0, 0);
  SHOW(read(pair[1], buffer, 99));
  SHOW(read(ends[0], buffer, 99));
  SHOW(ready(ends[0]));
  close(pair[1]);
  SHOW(ready(ends[0]));

  socketpair(AF_UNIX, type, 0, pair);
  set_option(pair[1], SOL_SOCKET, SO_PASSCRED, 1);
  SHOW(write(pair[0], "x", 1));
  take(pair[1], 128, 0);
}

int main(void) {
  signal(SIGPIPE, count_broken_pipe);
  SHOW(socketpair(AF_INET, SOCK_STREAM, 0, (int[2]){0}));
  pairs(SOCK_STREAM);
  SHOW(broken_pipes);
  pairs(SOCK_SEQPACKET);
  pairs(SOCK_DGRAM);
  names();
  rights(SOCK_STREAM);
  rights(SOCK_DGRAM);
}
