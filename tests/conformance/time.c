/* Clocks, sleeping, timers that send signals, and randomness. */
#include <signal.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/times.h>
#include <time.h>

#include "show.h"

static long now(clockid_t clock) {
  struct timespec t;
  clock_gettime(clock, &t);
  return t.tv_sec * 1000000000 + t.tv_nsec;
}

int main(void) {
  struct timespec t;
  struct timeval v;
  SHOW(syscall(SYS_clock_gettime, 99, &t));
  SHOW(syscall(SYS_clock_gettime, CLOCK_REALTIME, BAD));
  SHOW(syscall(SYS_gettimeofday, BAD, NULL));
  SHOW(clock_getres(CLOCK_MONOTONIC, NULL));
  SHOW(gettimeofday(&v, NULL));
  SHOW(labs(v.tv_sec - time(NULL)) < 5 && labs(now(CLOCK_REALTIME) / 1000000000 - v.tv_sec) < 5);
  SHOW(nanosleep(&(struct timespec){0, 1000000000}, NULL));
  SHOW(nanosleep(&(struct timespec){-1, 0}, NULL));
  SHOW(nanosleep(BAD, NULL));

  long before = now(CLOCK_MONOTONIC), until = now(CLOCK_REALTIME) + 30000000;
  SHOW(usleep(20000));
  SHOW(now(CLOCK_MONOTONIC) - before >= 20000000);
  SHOW(clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, &(struct timespec){until / 1000000000, until % 1000000000}, NULL));
  SHOW(now(CLOCK_REALTIME) >= until);
  for (before = now(CLOCK_MONOTONIC); now(CLOCK_MONOTONIC) < before + 5000000;) continue;
  TRY(times(&(struct tms){0}));
  SHOW(getrusage(RUSAGE_SELF, &(struct rusage){0}));
  SHOW(getrusage(7, &(struct rusage){0}));

  struct itimerval interval;
  SHOW(alarm(100));
  SHOW(getitimer(ITIMER_REAL, &interval));
  SHOW(interval.it_value.tv_sec > 90);
  SHOW(alarm(0) > 90);
  SHOW(setitimer(9, &interval, NULL));
  SHOW(setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 1000000}, NULL));

  sigset_t set;
  siginfo_t info;
  timer_t timer;
  sigemptyset(&set), sigaddset(&set, SIGUSR1);
  sigprocmask(SIG_BLOCK, &set, NULL);
  SHOW(timer_create(99, NULL, &timer));
  SHOW(timer_create(CLOCK_MONOTONIC, &(struct sigevent){.sigev_signo = SIGUSR1, .sigev_value.sival_int = 7}, &timer));
  SHOW(timer_settime(timer, 0, &(struct itimerspec){{0, 2000000}, {0, 2000000}}, NULL));
  for (int i = 0; i < 3; i++) SHOW(sigwaitinfo(&set, &info));
  printf("%d %d\n", info.si_code, info.si_value.sival_int);
  struct itimerspec setting;
  SHOW(timer_gettime(timer, &setting));
  SHOW(setting.it_interval.tv_nsec);
  SHOW(timer_delete(timer));
  SHOW(timer_delete(timer));

  char first[32], second[32];
  SHOW(getrandom(first, sizeof first, 0));
  SHOW(getrandom(second, sizeof second, GRND_NONBLOCK));
  SHOW(memcmp(first, second, sizeof first) != 0);
  SHOW(getrandom(first, 1, 64));
  SHOW(syscall(SYS_getrandom, BAD, 1, 0));
}
