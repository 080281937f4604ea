/* Executing files that the program has written. */
#include <sys/mman.h>
#include <sys/sendfile.h>

#include "children.h"
#include "files.h"

static int copy_self(int to) {
  int from = open("/proc/self/exe", O_RDONLY);
  while (sendfile(to, from, NULL, 1 << 20) > 0) continue;
  return to;
}

static int run(const char *path) { return end_of(CHILD(SHOW(execl(path, "copy", "argument", NULL)))); }

int main(int count, char **arguments) {
  if (count > 1) {
    char path[4096] = "";
    SHOW(readlink("/proc/self/exe", path, sizeof path) > 0);
    printf("%.5s %s %s\n", strrchr(path, '/'), arguments[0], arguments[count - 1]);
    return count;
  }
  close(copy_self(open("copy", O_WRONLY | O_CREAT, 0600)));
  SHOW(run("./copy"));
  SHOW(chmod("copy", 0700) + run("./copy"));
  put("script", "#!./copy option\n");
  SHOW(chmod("script", 0700) + run("./script"));
  put("script", "#!/bin/sh\necho $0 $1");
  SHOW(run("./script"));
  put("script", "junk");
  SHOW(run("./script"));
  put("script", "");
  SHOW(run("./script"));
  SHOW(end_of(CHILD(fexecve(copy_self(memfd_create("m", 0)), (char *[]){"a", "b", NULL}, environ))));
}
