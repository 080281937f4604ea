/* Pseudo-terminals: their names, line editing, signals and hang-ups. */
#include <poll.h>
#include <pty.h>
#include <sys/ioctl.h>
#include <termios.h>

#include "children.h"
#include "files.h"

static int master, program;

static int events_of(int fd) {
  struct pollfd polled = {fd, POLLIN | POLLOUT, 0};
  poll(&polled, 1, 0);
  return polled.revents;
}

/* Linux passes bytes on from another thread, a moment later. */
static void type(int fd, const char *text) {
  if (write(fd, text, strlen(text)) < 0) show_bytes("write", "", -1);
  usleep(50000);
}

static void take(const char *label, int fd) {
  char bytes[256];
  show_bytes(label, bytes, read(fd, bytes, sizeof bytes));
}

static void open_both(void) {
  if (openpty(&master, &program, NULL, NULL, NULL) != 0) abort();
}

static void names(void) {
  int fd = posix_openpt(O_RDWR | O_NOCTTY);
  TRY(open(ptsname(fd), O_RDWR | O_NOCTTY));
  SHOW(grantpt(fd) + unlockpt(fd));
  int other = open(ptsname(fd), O_RDWR | O_NOCTTY);
  SHOW(isatty(fd) + isatty(other));
  SHOW(strcmp(ttyname(other), ptsname(fd)));
  SHOW(S_ISCHR(status_of(other).st_mode));
  SHOW(lseek(other, 0, SEEK_SET));
  struct winsize size = {24, 80, 0, 0}, seen;
  SHOW(ioctl(fd, TIOCSWINSZ, &size) + ioctl(other, TIOCGWINSZ, &seen) + seen.ws_col);
  close(other), close(fd);
}

static void lines(void) {
  open_both();
  fcntl(program, F_SETFL, O_NONBLOCK), fcntl(master, F_SETFL, O_NONBLOCK);
  struct termios settings;
  tcgetattr(program, &settings);
  printf("%x %x %x %x\n", settings.c_iflag, settings.c_oflag, settings.c_cflag, settings.c_lflag);
  show_bytes("characters", (char *)settings.c_cc, 17);
  type(master, "half");
  SHOW(events_of(program));
  take("program", program);
  type(master, "x\177 line\rgone\025\001second\nend\004\004");
  for (int i = 0; i < 5; i++) take("program", program);
  take("echo", master);
  type(program, "out\n");
  take("master", master);

  type(master, "kept");
  cfmakeraw(&settings);
  SHOW(tcsetattr(program, TCSANOW, &settings));
  type(master, "\r\003");
  take("raw", program);
  type(program, "out\n");
  take("master", master);
  int on = 1;
  SHOW(ioctl(master, TIOCPKT, &on));
  type(program, "packet");
  take("master", master);
  settings.c_cc[VMIN] = 0, settings.c_cc[VTIME] = 1;
  SHOW(tcsetattr(program, TCSANOW, &settings) + fcntl(program, F_SETFL, 0));
  take("timed out", program);
  close(program), close(master);
}

static void ends(void) {
  open_both();
  type(program, "last");
  close(program);
  SHOW(events_of(master));
  take("master", master);
  take("master", master);
  close(master);
  open_both();
  close(master);
  SHOW(events_of(program));
  take("program", program);
  type(program, "lost");
  close(program);
}

static void session(const char *typed) {
  fflush(stdout);
  pid_t child = forkpty(&master, NULL, NULL, NULL);
  if (!child) {
    signal(SIGINT, SIG_DFL), signal(SIGHUP, SIG_DFL);
    int own = open("/dev/tty", O_RDWR);
    dprintf(own, "%d", tcgetpgrp(own) == getpid());
    for (;;) pause();
  }
  take("foreground", master);
  if (typed) type(master, typed);
  else close(master);
  SHOW(end_of(child));
}

/* A leader's exit hangs up its foreground, and a write-only open takes no terminal. */
static void leader(void) {
  int hold[2];
  if (pipe(hold) != 0) abort();
  open_both();
  SHOW(end_of(CHILD(setsid(); open(ptsname(master), O_WRONLY); TRY(open("/dev/tty", O_RDWR)))));
  SHOW(end_of(CHILD(signal(SIGHUP, SIG_DFL); setsid(); ioctl(program, TIOCSCTTY, 0); CHILD(pause()))));
  close(hold[1]);
  take("the orphan has gone", hold[0]);
  close(program), close(master);
}

int main(void) {
  names(), lines(), ends(), leader();
  session("\003"), session(NULL);
}
