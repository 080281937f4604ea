/* User and group ids, and resource limits. It prints the same for root and for other users. */
#include <grp.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/utsname.h>

#include "show.h"

int main(void) {
  uid_t real, effective, saved;
  if (geteuid() == 0) {
    int borrowed = !seteuid(1234) && geteuid() == 1234 && setgid(1234) == -1 && !seteuid(0);
    int dropped = !setgroups(0, NULL) && !setgid(65534) && !setuid(65534) && getuid() == 65534;
    if (!borrowed || !dropped || getgroups(0, NULL) != 0) puts("root could not change its ids");
  }
  SHOW(getresuid(&real, &effective, &saved));
  SHOW(real == getuid() && effective == real && saved == real);
  SHOW(getresgid(BAD, &effective, &saved));
  SHOW(setuid(0));
  SHOW(seteuid(0));
  SHOW(setreuid(0, -1));
  SHOW(setresuid(-1, -1, 0));
  SHOW(setgid(4321));
  SHOW(setgroups(0, NULL));
  SHOW(setuid(getuid()));
  SHOW(setuid(-1));
  SHOW(setresgid(-1, getgid(), -1));
  SHOW(syscall(SYS_getgroups, -1, NULL));

  unsigned header[2] = {0, 0}, sets[6];
  SHOW(syscall(SYS_capget, header, NULL));
  SHOW(header[0]);
  SHOW(syscall(SYS_capget, header, sets));
  SHOW(sets[0] | sets[1]);
  SHOW(syscall(SYS_capset, header, sets));
  sets[1] = 1;
  SHOW(syscall(SYS_capset, header, sets));

  struct rlimit limit;
  SHOW(setrlimit(RLIMIT_NOFILE, &(struct rlimit){20, 30}));
  SHOW(getrlimit(RLIMIT_NOFILE, &limit));
  printf("%ld %ld\n", limit.rlim_cur, limit.rlim_max);
  SHOW(setrlimit(RLIMIT_NOFILE, &(struct rlimit){25, 20}));
  SHOW(setrlimit(RLIMIT_NOFILE, &(struct rlimit){20, 40}));
  SHOW(getrlimit(99, &limit));
  SHOW(getrlimit(RLIMIT_NOFILE, BAD));
  SHOW(dup2(1, 20));

  SHOW(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
  SHOW(prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0));
  SHOW(prctl(PR_SET_DUMPABLE, 5));
  SHOW(prctl(PR_GET_NAME, BAD));
  SHOW(prctl(9999));
  struct utsname name;
  SHOW(uname(&name));
  printf("%s %s\n", name.sysname, name.machine);
  SHOW(uname(BAD));
  cpu_set_t processors;
  SHOW(sched_getaffinity(0, sizeof processors, &processors));
  SHOW(CPU_COUNT(&processors) > 0);
  SHOW(syscall(9999));
}
