/* Reading, writing, seeking, resizing and copying regular files. */
#include "files.h"
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/uio.h>

static char bytes[1 << 16];

static void basics(void) {
  int fd = TRY(open("a", O_RDWR | O_CREAT | O_EXCL, 0666));
  SHOW(write(fd, "hello world", 11));
  SHOW(read(fd, bytes, 5));
  SHOW(lseek(fd, -5, SEEK_END));
  show_bytes("tail", bytes, read(fd, bytes, 99));
  SHOW(pwrite(fd, "J", 1, 0));
  SHOW(lseek(fd, 3, SEEK_CUR));
  SHOW(write(fd, "", 0));
  show_status("a");
  SHOW(write(fd, "!", 1));
  show_file("a");
  SHOW(ftruncate(fd, 4));
  SHOW(truncate("a", 7));
  show_file("a");
  SHOW(lseek(fd, -1, SEEK_SET));
  SHOW(lseek(fd, 0, 9));
  SHOW(lseek(fd, 0, SEEK_HOLE));
  SHOW(lseek(fd, 7, SEEK_DATA));
  SHOW(lseek(fd, 2, SEEK_SET));
  int waiting;
  SHOW(ioctl(fd, FIONREAD, &waiting) ? -1 : waiting);
  SHOW(isatty(fd) ? 1 : -1);
  SHOW(pread(fd, bytes, 1, -1));
  SHOW(ftruncate(fd, -1));
  SHOW(truncate(".", 0));
  SHOW(read(fd, BAD, 1));
  SHOW(write(fd, BAD, 1));
  SHOW(syscall(SYS_read, fd, bytes, -1L));
  SHOW(lseek(fd, 0, SEEK_CUR));
  SHOW(fsync(fd));
  SHOW(fdatasync(fd));
  SHOW(posix_fadvise(fd, 0, 0, POSIX_FADV_SEQUENTIAL));
  SHOW(posix_fadvise(fd, 0, 0, 99));
  SHOW(posix_fallocate(fd, 0, 5000));
  SHOW(fallocate(fd, 0, 0, 0));
  show_status("a");

  struct iovec parts[] = {{"ab", 2}, {NULL, 0}, {"cde", 3}};
  struct iovec into[] = {{bytes, 1}, {bytes + 1, 9}};
  SHOW(writev(fd, parts, 3));
  SHOW(pwritev(fd, parts, 3, 7));
  show_bytes("preadv", bytes, preadv(fd, into, 2, 1));
  show_bytes("readv", bytes, readv(fd, into, 2));
  SHOW(preadv2(fd, into, 2, -1, 0));
  SHOW(writev(fd, BAD, 1));
  SHOW(syscall(SYS_writev, fd, parts, 2000));

  int reader = open("a", O_RDONLY), appender = open("a", O_WRONLY | O_APPEND | O_TRUNC);
  SHOW(write(reader, "x", 1));
  SHOW(ftruncate(reader, 0));
  SHOW(read(appender, bytes, 1));
  SHOW(write(appender, "one", 3));
  SHOW(pwrite(fd, "two", 3, 3));
  SHOW(write(appender, "three", 5));
  SHOW(pwrite(appender, "four", 4, 0));
  SHOW(lseek(appender, 0, SEEK_CUR));
  show_file("a");
  SHOW(unlink("a"));
  SHOW(status_of(reader).st_nlink);
  close(fd);
  close(appender);
  show_bytes("unlinked", bytes, read(reader, bytes, 99));
  close(reader);
}

static unsigned next(void) {
  static unsigned state = 1;
  return (state = state * 1103515245 + 12345) >> 8;
}

/* Writes, cuts and reads across page boundaries, with holes. */
static void scattered(void) {
  int fd = open("big", O_RDWR | O_CREAT, 0600);
  unsigned sum = 0;
  for (int round = 0; round < 300; round++) {
    memset(bytes, round, sizeof bytes);
    unsigned length = next() % 20000, offset = next() % 1500000;
    if (round % 10 == 9) sum += ftruncate(fd, offset & (round % 20 == 9 ? ~0u : ~4095u));
    else sum += pwrite(fd, bytes, length, offset);
    long got = pread(fd, bytes, sizeof bytes, next() % 1500000);
    for (long i = 0; i < got; i++) sum = sum * 31 + bytes[i];
  }
  SHOW(sum);
  SHOW(status_of(fd).st_size);
  SHOW(pwrite(fd, "far", 3, 1L << 33));
  show_bytes("far", bytes, pread(fd, bytes, 9, (1L << 33) - 2));
  SHOW(unlink("big"));
}

static void copies(void) {
  put("from", "0123456789");
  int from = open("from", O_RDONLY), to = open("to", O_RDWR | O_CREAT, 0600), ends[2];
  off_t offset = 6, other = 1;
  SHOW(sendfile(to, from, NULL, 3));
  SHOW(sendfile(to, from, &offset, 99));
  SHOW(offset);
  SHOW(sendfile(to, from, &offset, 99));
  SHOW(sendfile(to, from, BAD, 1));
  SHOW(sendfile(from, to, NULL, 1));
  SHOW(copy_file_range(from, NULL, to, &other, 2, 0));
  SHOW(other);
  show_file("to");
  SHOW(pipe(ends));
  SHOW(sendfile(ends[1], from, NULL, 99));
  show_bytes("pipe", bytes, read(ends[0], bytes, 99));
  SHOW(pread(ends[0], bytes, 1, 0));
  SHOW(lseek(ends[0], 0, SEEK_SET));
  SHOW(fsync(ends[0]));

  char *mapped = mmap(NULL, 4096, PROT_READ, MAP_PRIVATE, from, 0);
  show_bytes("mapped", mapped, 12);
  TRY(mmap(NULL, 4096, PROT_WRITE, MAP_SHARED, from, 0));
  TRY(mmap(NULL, 4096, PROT_READ, MAP_PRIVATE, ends[0], 0));
}

static void nameless(void) {
  int fd = TRY(memfd_create("notes", MFD_CLOEXEC));
  char path[32];
  sprintf(path, "/proc/self/fd/%d", fd);
  SHOW(write(fd, "memo", 4));
  show_link(path);
  show_file(path);
  SHOW(fcntl(fd, F_GETFD));
  SHOW(memfd_create(BAD, 0));
  SHOW(memfd_create("x", 0x1000));
  SHOW(open(".", O_TMPFILE | O_RDONLY, 0600));
}

static void limited(void) {
  struct rlimit limit = {5, 5};
  int fd = open("limited", O_WRONLY | O_CREAT, 0600);
  signal(SIGXFSZ, SIG_IGN);
  getrlimit(RLIMIT_FSIZE, &limit);
  struct rlimit low = {5, limit.rlim_max};
  setrlimit(RLIMIT_FSIZE, &low);
  long first = write(fd, "12345678", 8), second = write(fd, "9", 1);
  setrlimit(RLIMIT_FSIZE, &limit);
  SHOW(second);
  SHOW(first);
}

int main(void) {
  umask(022);
  basics();
  scattered();
  copies();
  nameless();
  limited();
}
