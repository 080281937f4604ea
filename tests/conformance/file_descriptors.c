/* Duplicating, configuring, locking and closing descriptors. */
#include "files.h"
#include <pthread.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/resource.h>

static void table(void) {
  int fd = SHOW(open("a", O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600)), on = 1;
  SHOW(fcntl(fd, F_GETFD));
  SHOW(fcntl(fd, F_GETFL));
  int copy = SHOW(dup(fd));
  SHOW(fcntl(copy, F_GETFD));
  SHOW(write(fd, "abc", 3));
  SHOW(lseek(copy, 0, SEEK_CUR));
  SHOW(fcntl(fd, F_SETFL, O_APPEND | O_WRONLY));
  SHOW(ioctl(fd, FIONBIO, &on));
  SHOW(ioctl(fd, FIONBIO, BAD));
  SHOW(fcntl(copy, F_GETFL));
  SHOW(ioctl(copy, FIOCLEX));
  SHOW(fcntl(copy, F_GETFD));
  SHOW(dup2(fd, fd));
  SHOW(dup2(50, 50));
  SHOW(dup2(fd, -1));
  SHOW(dup2(fd, copy));
  SHOW(fcntl(copy, F_GETFD));
  SHOW(dup3(fd, fd, 0));
  SHOW(dup3(fd, 20, 1));
  SHOW(dup3(fd, 20, O_CLOEXEC));
  SHOW(fcntl(fd, F_DUPFD, 20));
  SHOW(fcntl(fd, F_DUPFD, -1));
  SHOW(fcntl(fd, 9999));
  SHOW(fcntl(fd, F_GETPIPE_SZ));
  SHOW(close_range(21, 21, CLOSE_RANGE_CLOEXEC));
  SHOW(fcntl(21, F_GETFD));
  SHOW(close_range(5, 4, 0));
  SHOW(close_range(copy, ~0u, 0));
  SHOW(close(20));
  SHOW(close(-1));
  SHOW(fcntl(open(".", O_RDONLY | O_DIRECTORY | O_NOCTTY), F_GETFL));
  SHOW(fcntl(open(".", O_PATH | O_RDWR), F_GETFL));

  struct rlimit limit;
  getrlimit(RLIMIT_NOFILE, &limit);
  setrlimit(RLIMIT_NOFILE, &(struct rlimit){6, limit.rlim_max});
  SHOW(dup(fd));
  SHOW(dup2(fd, 6));
  SHOW(open("never", O_WRONLY | O_CREAT, 0600));
  show_status("never");
  setrlimit(RLIMIT_NOFILE, &limit);
}

static int lock(int fd, int command, int type, long start, long length) {
  return fcntl(fd, command, &(struct flock){.l_type = type, .l_start = start, .l_len = length});
}

static void show_obstacle(int fd, long start) {
  struct flock query = {.l_type = F_WRLCK, .l_start = start};
  int result = fcntl(fd, F_OFD_GETLK, &query);
  printf("from %ld: %d, type %d, %ld+%ld, ours %d\n", start, result, query.l_type, query.l_start,
         query.l_len, query.l_pid == getpid());
}

static void *wait_for_lock(void *fd) { return (void *)(long)flock((long)fd, LOCK_EX); }

static void locks(void) {
  int one = open("a", O_RDWR), two = open("a", O_RDWR);
  SHOW(flock(one, LOCK_SH));
  SHOW(flock(two, LOCK_SH));
  SHOW(flock(two, LOCK_EX | LOCK_NB));
  SHOW(flock(one, LOCK_EX | LOCK_NB));
  SHOW(flock(one, 0));
  SHOW(lock(one, F_SETLK, F_WRLCK, 0, 10));
  SHOW(lock(two, F_SETLK, F_WRLCK, 10, 10));
  show_obstacle(two, 0);
  SHOW(lock(one, F_SETLK, F_UNLCK, 8, -3));
  SHOW(lock(one, F_SETLKW, F_RDLCK, 15, 0));
  for (long start = 0; start < 20; start += 5) show_obstacle(two, start);
  SHOW(lock(two, F_OFD_SETLK, F_RDLCK, 4, 2));
  SHOW(lock(two, F_OFD_SETLK, F_RDLCK, 15, 2));
  SHOW(lock(one, F_SETLK, F_WRLCK, 16, 1));
  SHOW(lock(one, F_SETLK, F_WRLCK, -1, 1));
  SHOW(lock(one, F_SETLK, 7, 0, 1));
  SHOW(fcntl(one, F_SETLK, BAD));
  int reader = open("a", O_RDONLY);
  SHOW(lock(reader, F_SETLK, F_WRLCK, 0, 1));
  close(reader);
  show_obstacle(two, 0);

  pthread_t waiter;
  void *result;
  pthread_create(&waiter, NULL, wait_for_lock, (void *)(long)two);
  usleep(10000);
  SHOW(pthread_tryjoin_np(waiter, &result));
  close(one);
  SHOW(pthread_join(waiter, &result));
  SHOW(result);
}

static void watched(void) {
  int epoll = epoll_create1(0);
  struct epoll_event event = {.events = EPOLLIN};
  SHOW(epoll_ctl(epoll, EPOLL_CTL_ADD, open("a", O_RDONLY), &event));
  SHOW(epoll_ctl(epoll, EPOLL_CTL_ADD, open("/dev/null", O_RDONLY), &event));
  SHOW(epoll_ctl(epoll, EPOLL_CTL_ADD, inotify_init(), &event));
  SHOW(epoll_ctl(epoll, EPOLL_CTL_ADD, 1, &event));
  SHOW(epoll_wait(epoll, &event, 1, 0));
}

int main(void) {
  close_range(3, ~0u, 0);
  table();
  locks();
  watched();
}
