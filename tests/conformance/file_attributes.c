/* Status, permissions, owners and times, as an ordinary user sees them. */
#include "files.h"
#include <grp.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <sys/socket.h>
#include <sys/statfs.h>
#include <sys/time.h>
#include <sys/xattr.h>
#include <utime.h>

static void show_times(const char *path) {
  struct stat s;
  lstat(path, &s);
  printf("%ld.%ld %ld.%ld\n", s.st_atim.tv_sec, s.st_atim.tv_nsec, s.st_mtim.tv_sec, s.st_mtim.tv_nsec);
}

static void status(void) {
  struct stat s;
  struct statx x;
  struct statfs f;
  int ends[2];
  SHOW(umask(027) >= 0777);
  put("a", "12345");
  SHOW(umask(022));
  show_status("a");
  SHOW(stat("a", &s));
  SHOW(s.st_uid == geteuid());
  SHOW(statx(AT_FDCWD, "a", 0, STATX_BASIC_STATS, &x));
  printf("%o %d %d\n", x.stx_mode, (int)x.stx_size, x.stx_nlink);
  SHOW(x.stx_ino == s.st_ino && x.stx_mtime.tv_nsec == s.st_mtim.tv_nsec);
  SHOW(statx(AT_FDCWD, "a", 1, 0, &x));
  SHOW(statx(AT_FDCWD, "a", 0, 0, BAD));
  SHOW(stat("a", BAD));
  SHOW(stat(BAD, &s));
  SHOW(fstat(99, &s));
  SHOW(fstatat(AT_FDCWD, "", &s, AT_EMPTY_PATH) ? -1 : S_ISDIR(s.st_mode));
  SHOW(fstatat(AT_FDCWD, "a", &s, 1));
  SHOW(statfs(".", &f) ? -1 : f.f_namelen);
  SHOW(f.f_bavail > 0 && f.f_bavail <= f.f_blocks);
  SHOW(statfs("/proc/self", &f) ? -1 : f.f_type);
  SHOW(statfs("no", &f));
  SHOW(statfs(".", BAD));
  SHOW(pipe(ends));
  printf("%o\n", status_of(ends[0]).st_mode);
  printf("%o\n", status_of(socket(AF_INET, SOCK_STREAM, 0)).st_mode);
  printf("%o\n", status_of(eventfd(0, 0)).st_mode & 0777);
  SHOW(getxattr("a", "user.none", NULL, 0) == -1 && (errno == ENODATA || errno == ENOTSUP));
  SHOW(getxattr("no", "user.none", NULL, 0));
}

static void times(void) {
  SHOW(utimensat(AT_FDCWD, "a", (struct timespec[]){{1, 2}, {3, 4}}, 0));
  show_times("a");
  SHOW(futimens(open("a", O_RDONLY), (struct timespec[]){{0, UTIME_OMIT}, {5, 6}}));
  show_times("a");
  SHOW(syscall(SYS_utimes, "a", ((struct timeval[]){{7, 8}, {9, 10}})));
  show_times("a");
  SHOW(syscall(SYS_utime, "a", (&(struct utimbuf){11, 12})));
  show_times("a");
  SHOW(utimensat(AT_FDCWD, "a", (struct timespec[]){{1, -1}, {3, 4}}, 0));
  SHOW(utimensat(AT_FDCWD, "a", BAD, 0));
  SHOW(utimensat(AT_FDCWD, "no", NULL, 0));
  int fd = open("a", O_WRONLY);
  SHOW(write(fd, "x", 1));
  SHOW(status_of(fd).st_mtime > 12);
}

static void watches(void) {
  char event[64];
  int fd = TRY(inotify_init1(IN_NONBLOCK));
  SHOW(inotify_add_watch(fd, ".", IN_MOVED_TO));
  SHOW(inotify_add_watch(fd, "a", IN_CLOSE_WRITE));
  SHOW(inotify_add_watch(fd, "./", IN_MOVED_TO));
  SHOW(inotify_add_watch(fd, "no", IN_MODIFY));
  SHOW(inotify_add_watch(1, "a", IN_MODIFY));
  SHOW(read(fd, event, sizeof event));
  SHOW(inotify_rm_watch(fd, 2));
  SHOW(inotify_rm_watch(fd, 2));
  close(fd);
}

static void permissions(void) {
  SHOW(chmod("a", 04511));
  show_status("a");
  SHOW(access("a", R_OK | X_OK));
  SHOW(access("a", W_OK));
  SHOW(access("a", 8));
  SHOW(open("a", O_WRONLY));
  SHOW(open("a", O_RDONLY | O_TRUNC));
  SHOW(truncate("a", 0));
  SHOW(chown("a", getuid(), getgid()));
  show_status("a");
  SHOW(chown("a", 0, -1));
  SHOW(chmod("a", 0066));
  show_file("a");
  SHOW(write(open("locked", O_WRONLY | O_CREAT, 0), "x", 1));
  SHOW(mkdir("d", 0700));
  put("d/f", "inside");
  SHOW(chmod("d", 0500));
  SHOW(unlink("d/f"));
  SHOW(mkdir("d/e", 0700));
  SHOW(rename("a", "d/a"));
  SHOW(chmod("d", 0100));
  show_file("d/f");
  SHOW(open("d", O_RDONLY));
  SHOW(chmod("d", 0600));
  show_file("d/f");
  SHOW(chdir("d"));
  SHOW(chmod("d", 0700));
  SHOW(chroot("d"));
  SHOW(mknod("device", S_IFCHR | 0600, 0x103));
}

int main(void) {
  /* Root passes every check, so it becomes somebody else. */
  if (getuid() == 0 && (chmod(".", 0777) || setgroups(0, NULL) || setgid(65534) || setuid(65534))) return 1;
  status();
  times();
  watches();
  permissions();
}
