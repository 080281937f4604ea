/* What the programs about sockets and readiness share. They only reach sockets that they made. */
#pragma once
#include <arpa/inet.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "show.h"

typedef struct {
  union {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
    struct sockaddr_un local;
  };
  socklen_t length;
} name;

static char buffer[1 << 16] __attribute__((unused));
static volatile sig_atomic_t broken_pipes;

static inline void count_broken_pipe(int number) { broken_pipes += number == SIGPIPE; }

static inline name numeric(const char *text) {
  name result = {.length = sizeof result.v4};
  result.any.sa_family = AF_INET;
  if (inet_pton(AF_INET, text, &result.v4.sin_addr) == 1) return result;
  result.any.sa_family = AF_INET6;
  result.length = sizeof result.v6;
  inet_pton(AF_INET6, text, &result.v6.sin6_addr);
  return result;
}

static inline name name_of(int fd) {
  name result = {.length = sizeof result.local};
  getsockname(fd, &result.any, &result.length);
  return result;
}

static inline void show_name(const char *label, name shown) {
  char text[64] = "";
  int family = shown.any.sa_family;
  inet_ntop(family, family == AF_INET ? (void *)&shown.v4.sin_addr : &shown.v6.sin6_addr, text, sizeof text);
  printf("%s: %s, length %d, %s\n", label, text, shown.length, shown.v4.sin_port ? "a port" : "no port");
}

static inline int bind_to(int fd, name to) { return bind(fd, &to.any, to.length); }
static inline int connect_to(int fd, name to) { return connect(fd, &to.any, to.length); }
static inline long send_to(int fd, const char *text, name to) {
  return sendto(fd, text, strlen(text), 0, &to.any, to.length);
}

/* A socket on a free port of a loopback address. */
static inline int bound(int type, const char *address) {
  name own = numeric(address);
  int fd = socket(own.any.sa_family, type, 0);
  if (bind_to(fd, own) != 0) exit(1);
  return fd;
}

static inline void tcp_pair(int pair[2]) {
  int listener = bound(SOCK_STREAM, "127.0.0.1");
  listen(listener, 1);
  pair[0] = socket(AF_INET, SOCK_STREAM, 0);
  connect_to(pair[0], name_of(listener));
  pair[1] = accept(listener, NULL, NULL);
  close(listener);
}

static inline int set_option(int fd, int level, int option, int value) {
  return setsockopt(fd, level, option, &value, sizeof value);
}

static inline int option(int fd, int level, int which) {
  int value;
  return getsockopt(fd, level, which, &value, &(socklen_t){sizeof value}) ? -1 : value;
}

static inline int queued(int fd, int request) {
  int count;
  return ioctl(fd, request, &count) ? -1 : count;
}

/* What `fd` is ready for, once it is one of `awaited`: Linux may deliver a packet a moment later. */
static inline int ready_after(int fd, short awaited) {
  if (awaited) poll(&(struct pollfd){fd, awaited, 0}, 1, 2000);
  struct pollfd entry = {fd, POLLIN | POLLOUT | POLLPRI | POLLRDHUP, 0};
  poll(&entry, 1, 0);
  return entry.revents;
}

static inline int ready(int fd) { return ready_after(fd, 0); }

static inline void *write_soon(void *fd) {
  usleep(5000);
  return (void *)write((int)(long)fd, "12345678", 8);
}

/* Starts a thread that writes eight bytes to `fd` after a short sleep. */
static inline pthread_t later(int fd) {
  pthread_t thread;
  pthread_create(&thread, NULL, write_soon, (void *)(long)fd);
  return thread;
}

static inline void *sum_until_end(void *fd) {
  unsigned char part[5000];
  unsigned long sum = 0;
  for (long count; (count = read((int)(long)fd, part, sizeof part)) > 0;)
    for (long index = 0; index < count; index++) sum = sum * 31 + part[index];
  return (void *)sum;
}

/* Makes one blocking write of more than any buffer holds, and closes `writer`. */
static inline void show_bulk_transfer(int writer, int reader, size_t size) {
  unsigned char *bytes = malloc(size);
  for (size_t index = 0; index < size; index++) bytes[index] = index % 251;
  pthread_t thread;
  void *sum;
  pthread_create(&thread, NULL, sum_until_end, (void *)(long)reader);
  SHOW(write(writer, bytes, size));
  close(writer);
  pthread_join(thread, &sum);
  printf("checksum %p\n", sum);
  free(bytes);
}
