/* Resolving paths, and adding, moving, listing and removing names. */
#include "files.h"
#include <limits.h>

static void resolution(void) {
  static char longest[PATH_MAX + 1];
  SHOW(mkdir("d", 0777));
  SHOW(mkdir("d/e/", 0700));
  put("d/f", "text");
  SHOW(symlink("d/e", "deep"));
  SHOW(symlink("d/f", "file"));
  SHOW(symlink("loop", "loop"));
  SHOW(symlink("made", "dangling"));
  SHOW(symlink("", "empty"));
  const char *paths[] = {"d//./e/../f", "deep/../f", "deep", "deep/", "file", "file/", "d/f/", "d/f/.",
                         "d/f/x", "loop", "loop/", "loop/x", "dangling/", "", "no/..", "d/e/.."};
  for (size_t i = 0; i < sizeof paths / sizeof *paths; i++) {
    show_status(paths[i]);
    show_file(paths[i]);
    show_link(paths[i]);
  }
  SHOW(same_file("/..", "/"));
  SHOW(open("file", O_RDONLY | O_NOFOLLOW));
  SHOW(open("file", O_RDONLY | O_DIRECTORY));
  SHOW(open("d", O_WRONLY));
  SHOW(open("d", O_RDONLY | O_CREAT, 0600));
  SHOW(open("new/", O_WRONLY | O_CREAT, 0600));
  SHOW(open("no/new", O_WRONLY | O_CREAT, 0600));
  SHOW(open("dangling", O_WRONLY | O_CREAT | O_EXCL, 0600));
  SHOW(close(open("dangling", O_WRONLY | O_CREAT, 0600)));
  show_status("made");
  SHOW(open(BAD, O_RDONLY));
  memset(longest, 'n', NAME_MAX);
  SHOW(mkdir(longest, 0700) || rmdir(longest));
  longest[NAME_MAX] = 'n';
  SHOW(mkdir(longest, 0700));
  memset(longest, '/', PATH_MAX);
  SHOW(access(longest, F_OK));
  SHOW(access(longest + 1, F_OK));

  int folder = open("d", O_PATH), file = open("d/f", O_RDONLY);
  char text[8];
  SHOW(faccessat(folder, "f", R_OK, 0));
  SHOW(openat(file, "x", O_RDONLY));
  SHOW(openat(99, "x", O_RDONLY));
  SHOW(close(openat(99, "/", O_RDONLY)));
  SHOW(read(folder, text, 1));
  SHOW(fchmod(folder, 0700));
  show_bytes("cut", text, readlink("file", text, 2));
  show_bytes("by descriptor", text, readlinkat(open("file", O_PATH | O_NOFOLLOW), "", text, 8));
  SHOW(readlink("file", BAD, 8));
  SHOW(syscall(SYS_readlink, "file", text, 0));
}

static void changes(void) {
  SHOW(mkdir("d", 0777));
  SHOW(mkdir("dangling", 0777));
  SHOW(mkdir(".", 0777));
  SHOW(rmdir("d"));
  SHOW(rmdir("d/f"));
  SHOW(rmdir("d/e/."));
  SHOW(rmdir("d/e/.."));
  SHOW(rmdir("deep"));
  SHOW(rmdir("deep/"));
  SHOW(unlink("d"));
  SHOW(unlink("d/f/"));
  SHOW(unlink("no"));
  SHOW(unlinkat(AT_FDCWD, "made", 1));
  SHOW(link("d/f", "twin"));
  SHOW(link("d/f", "twin"));
  SHOW(link("d/f", "other/"));
  SHOW(link("d", "other"));
  SHOW(link("file", "link"));
  SHOW(linkat(AT_FDCWD, "file", AT_FDCWD, "third", AT_SYMLINK_FOLLOW));
  show_status("link");
  SHOW(rename("twin", "third"));
  show_status("twin");
  SHOW(rename("made", "third"));
  show_status("twin");
  SHOW(rename("no", "x"));
  SHOW(rename("twin", "d/e"));
  SHOW(rename("twin", "x/"));
  SHOW(rename("d", "twin"));
  SHOW(rename("d", "d/e/x"));
  SHOW(rename("d/e", "d"));
  SHOW(rename(".", "x"));
  SHOW(rename("twin", "/proc/x"));
  SHOW(rename(BAD, "x"));
  SHOW(mkdir("target", 0777));
  SHOW(rename("target", "d"));
  SHOW(rename("d", "target"));
  SHOW(renameat2(AT_FDCWD, "twin", AT_FDCWD, "third", RENAME_NOREPLACE));
  SHOW(renameat2(AT_FDCWD, "twin", AT_FDCWD, "no", RENAME_EXCHANGE));
  SHOW(renameat2(AT_FDCWD, "third", AT_FDCWD, "target/e", RENAME_EXCHANGE));
  SHOW(same_file("third/..", "."));
  SHOW(mkfifo("fifo", 0666));
  SHOW(mknod("plain", 0600, 0));
  SHOW(mknod("odd", S_IFLNK | 0600, 0));
  show_status("fifo");
  show_folder(".");
  show_folder("target");
}

static void working_directory(void) {
  char start[PATH_MAX], now[PATH_MAX];
  int home = open(".", O_RDONLY);
  size_t length = strlen(getcwd(start, sizeof start));
  SHOW(chdir("twin"));
  SHOW(chdir("no"));
  SHOW(chdir("third"));
  SHOW(rename("../third", "../target/moved"));
  puts(getcwd(now, sizeof now) + length);
  SHOW(syscall(SYS_getcwd, now, 2));
  SHOW(syscall(SYS_getcwd, BAD, sizeof now));
  SHOW(rmdir("../moved"));
  SHOW(syscall(SYS_getcwd, now, sizeof now));
  SHOW(mkdir("x", 0700));
  SHOW(fchdir(home));
  SHOW(strcmp(getcwd(now, sizeof now), start));
}

static void listing(void) {
  char name[32], records[128];
  mkdir("many", 0700);
  for (int i = 0; i < 100; i++) sprintf(name, "many/%d", i), put(name, "");
  int fd = open("many", O_RDONLY | O_DIRECTORY), removed = 0;
  SHOW(getdents64(fd, records, 8));
  SHOW(getdents64(fd, BAD, sizeof records));
  SHOW(getdents64(open("twin", O_RDONLY), records, sizeof records));
  SHOW(read(fd, records, 1));
  for (long got; (got = getdents64(fd, records, sizeof records)) > 0;)
    for (char *at = records; at < records + got; at += ((struct dirent64 *)at)->d_reclen)
      removed += unlinkat(fd, ((struct dirent64 *)at)->d_name, 0) == 0;
  SHOW(removed);
  SHOW(lseek(fd, 0, SEEK_SET));
  SHOW(getdents64(fd, records, sizeof records));
  SHOW(rmdir("many"));
}

int main(void) {
  umask(022);
  resolution();
  changes();
  working_directory();
  listing();
}
