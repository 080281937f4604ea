/* inotify's events. */
#include <poll.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>

#include "children.h"
#include "files.h"

static void take(int fd) {
  _Alignas(struct inotify_event) char bytes[4096];
  unsigned cookie = 0;
  long length = SHOW(read(fd, bytes, sizeof bytes));
  for (char *at = bytes; at < bytes + length;) {
    struct inotify_event *event = (void *)at;
    printf("  %d %x %s %d\n", event->wd, event->mask, event->len ? event->name : "-", cookie && event->cookie == cookie);
    cookie = event->cookie;
    at += sizeof *event + event->len;
  }
}

int main(void) {
  int folder = inotify_init1(IN_NONBLOCK), file = inotify_init1(IN_NONBLOCK), unread;
  char byte;
  SHOW(mkdir("d", 0700) + inotify_add_watch(folder, "d", IN_ALL_EVENTS));
  take(folder);
  int fd = open("d/a", O_RDWR | O_CREAT, 0600);
  SHOW(write(fd, "1", 1) + write(fd, "2", 1) + pread(fd, &byte, 1, 0) + fchmod(fd, 0640) + close(fd));
  SHOW(ioctl(folder, FIONREAD, &unread) + unread);
  SHOW(read(folder, &byte, 1));
  take(folder);

  SHOW(inotify_add_watch(file, "d/a", IN_MOVE_SELF | IN_DELETE_SELF));
  SHOW(inotify_add_watch(file, "d/a", IN_ATTRIB | IN_MASK_ADD));
  SHOW(inotify_add_watch(file, "d/a", IN_ATTRIB | IN_MASK_CREATE));
  SHOW(rename("d/a", "d/a name of 16 bytes") + link("d/a name of 16 bytes", "b") + rename("d/a name of 16 bytes", "c"));
  SHOW(mkdir("d/e", 0700) + symlink("b", "d/l") + rmdir("d/e") + unlink("d/l"));
  take(folder);
  take(file);
  fd = open("b", O_RDONLY);
  SHOW(unlink("c") + unlink("b"));
  take(file);
  close(fd);
  take(file);

  SHOW(inotify_add_watch(folder, "d", IN_CLOSE_WRITE | IN_ONESHOT));
  pid_t child = CHILD(usleep(10000), put("d/x", "x"), put("d/y", "y"));
  SHOW(poll(&(struct pollfd){folder, POLLIN, 0}, 1, -1) + end_of(child));
  take(folder);
  SHOW(inotify_rm_watch(folder, inotify_add_watch(folder, "d", IN_CREATE)));
  take(folder);
}
