/* What a process that looks after others counts on: orphans, probes, and who takes a signal. */
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>

#include "children.h"
#include "files.h"

static volatile pid_t taker, worker;
static int idle[2];

static void note(int signal) {
  (void)signal;
  taker = gettid();
}

static void *signal_the_process(void *unused) {
  worker = gettid();
  until_asleep(getpid());
  kill(getpid(), SIGUSR1);
  while (read(idle[0], &(char){0}, 1) < 0) continue;
  return unused;
}

static void threads(void) {
  pthread_t thread;
  sigaction(SIGUSR1, &(struct sigaction){.sa_handler = note}, NULL);
  SHOW(pipe(idle));
  pthread_create(&thread, NULL, signal_the_process, NULL);
  SHOW(sleep(5) > 0);
  SHOW(taker == getpid());
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, SIGUSR1);
  pthread_sigmask(SIG_BLOCK, &set, NULL);
  taker = 0;
  SHOW(kill(worker, 0));
  kill(getpid(), SIGUSR1);
  while (!taker) usleep(1000);
  SHOW(taker == worker);
  close(idle[1]);
  pthread_join(thread, NULL);
}

static void orphans(void) {
  int adopts = -1, status, sum = 0;
  SHOW(prctl(PR_SET_CHILD_SUBREAPER, 1));
  SHOW(prctl(PR_GET_CHILD_SUBREAPER, &adopts) + adopts);
  pid_t self = getpid();
  CHILD({
    prctl(PR_GET_CHILD_SUBREAPER, &adopts);
    SHOW(adopts);
    SHOW(setpgid(self, 0));
    waitid(P_PID, CHILD(_exit(1)), &(siginfo_t){0}, WEXITED | WNOWAIT);
    CHILD(while (getppid() != self) usleep(1000); _exit(2));
    _exit(4);
  });
  while (wait(&status) > 0) sum += WEXITSTATUS(status);
  SHOW(sum);
}

static void disowned_children(void) {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, SIGCHLD);
  signal(SIGCHLD, SIG_IGN);
  sigprocmask(SIG_BLOCK, &set, NULL);
  SHOW(end_of(CHILD()));
  SHOW(read(signalfd(-1, &set, SFD_NONBLOCK), &(struct signalfd_siginfo){0}, 128));
}

static void programs(char *self) {
  char *arguments[] = {self, "again", NULL};
  put("script", "#!/bin/sh\necho $0 $1\n");
  put("loop", "#!./loop\n");
  SHOW(chmod("script", 0755) | chmod("loop", 0755));
  SHOW(execv("loop", arguments));
  SHOW(end_of(CHILD(fexecve(dup2(open("script", O_RDONLY), 20), arguments, environ))));
  SHOW(end_of(CHILD(execveat(dup2(open(".", O_RDONLY), 20), "script", arguments, environ, 0))));

  /* A program can still start itself once its path is gone. */
  SHOW(mkdir("old", 0755));
  SHOW(end_of(CHILD(execlp("cp", "cp", self, "old/copy", NULL))));
  SHOW(end_of(CHILD(execl("old/copy", self, "move", NULL))));

  char *before = sbrk(0);
  if (vfork() == 0) _exit(syscall(SYS_brk, before + 8192) == 0);
  SHOW((char *)syscall(SYS_brk, 0) - before);
}

int main(int argc, char **argv) {
  if (argc == 2 && !strcmp(argv[1], "move") && !rename("old", "new"))
    SHOW(execl("/proc/self/exe", argv[0], "again", NULL));
  if (argc == 2) return 7;
  SHOW(kill(getppid(), 0));
  TRY(getsid(getppid()) | getpgid(getppid()));
  SHOW(kill(1, 0) == 0 || errno == EPERM);
  SHOW(end_of(CHILD(threads())));
  SHOW(end_of(CHILD(orphans())));
  SHOW(end_of(CHILD(disowned_children())));
  programs(argv[0]);
}
