/* Stopping and continuing a child, and waiting for either. */
#include <poll.h>

#include "children.h"

static int change_of(pid_t child, int options) {
  int status = 0;
  return waitpid(child, &status, options) < 0 ? -1 : status;
}

static void show_child_signal(long nanoseconds) {
  sigset_t set;
  siginfo_t info;
  sigemptyset(&set), sigaddset(&set, SIGCHLD);
  if (SHOW(sigtimedwait(&set, &info, &(struct timespec){0, nanoseconds})) > 0) printf("%d %d\n", info.si_code, info.si_status);
}

static void nothing(int signal) { (void)signal; }

int main(void) {
  sigset_t set;
  siginfo_t info;
  int ends[2];
  char byte;
  sigemptyset(&set), sigaddset(&set, SIGCHLD);
  sigprocmask(SIG_SETMASK, &set, NULL);
  signal(SIGTSTP, SIG_DFL);
  SHOW(pipe(ends));
  pid_t child = CHILD(_exit(read(ends[0], &byte, 1) + read(ends[0], &byte, 1)));
  until_asleep(child);
  SHOW(kill(child, SIGSTOP));
  show_child_signal(999999999);
  SHOW(write(ends[1], "a", 1));
  SHOW(usleep(10000) + poll(&(struct pollfd){ends[0], POLLIN, 0}, 1, 0));
  SHOW(change_of(child, WNOHANG));
  SHOW(waitid(P_PID, child, &info, WSTOPPED | WNOWAIT));
  printf("%d %d\n", info.si_code, info.si_status);
  SHOW(change_of(child, WUNTRACED));
  SHOW(change_of(child, WUNTRACED | WNOHANG));
  SHOW(kill(child, SIGCONT));
  show_child_signal(999999999);
  SHOW(change_of(child, WCONTINUED));
  SHOW(write(ends[1], "b", 1) + change_of(child, WUNTRACED | WCONTINUED));
  show_child_signal(999999999);

  sigaction(SIGCHLD, &(struct sigaction){.sa_handler = nothing, .sa_flags = SA_NOCLDSTOP}, NULL);
  child = CHILD(setpgid(0, 0), raise(SIGTSTP), pause());
  SHOW(change_of(child, WUNTRACED));
  show_child_signal(0);
  SHOW(kill(child, SIGTERM) + usleep(10000) + change_of(child, WNOHANG));
  SHOW(kill(child, SIGCONT) + end_of(child));
  SHOW(change_of(child = CHILD(raise(SIGSTOP)), WUNTRACED));
  SHOW(kill(child, SIGKILL) + end_of(child));
  /* An orphaned group ignores the terminal's signals. */
  SHOW(change_of(CHILD(setsid(), raise(SIGTSTP), _exit(4)), WUNTRACED));

  sigaddset(&set, SIGTSTP), sigaddset(&set, SIGCONT);
  sigprocmask(SIG_SETMASK, &set, NULL);
  for (int i = 0; i < 3; i++) {
    raise(i % 2 ? SIGCONT : SIGTSTP);
    sigpending(&set);
    printf("%d %d\n", sigismember(&set, SIGTSTP), sigismember(&set, SIGCONT));
  }
}
