/* Believes that it is root, shuts itself into a folder, and fills the in-memory layer. */
#include "../conformance/files.h"

static char megabyte[1 << 20];

int main(void) {
  char path[64];
  SHOW(chroot("folder") || chdir("/.."));
  puts(getcwd(path, sizeof path));
  SHOW(symlink("/../inner", "link"));
  show_file("link");
  show_file("../log");
  int fd = open("flood", O_WRONLY | O_CREAT, 0600), megabytes = 0;
  while (write(fd, megabyte, sizeof megabyte) > 0) megabytes++;
  printf("%s after %d MiB\n", strerrorname_np(errno), megabytes);
  SHOW(unlink("flood"));
  put("small", "too early");
  SHOW(close(fd));
  put("small", "room again");
  show_file("small");
}
