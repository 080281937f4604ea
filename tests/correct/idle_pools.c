// Idle workers wait in awkward ways: two take turns to read a pipe under a lock, and one spins
// with sched_yield.
// seed: send "a"; send 1 "b"; send "c"; close
#include "correct.h"

#include <sched.h>

static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
static int jobs[2];
static volatile int has_job;

static void *take_turns(void *unused) {
    for (char job;; usleep(100)) {
        pthread_mutex_lock(&turn);
        ssize_t length = read(jobs[0], &job, 1);
        pthread_mutex_unlock(&turn);
        if (length != 1)
            return unused;
    }
}

static void *spin(void *unused) {
    for (;; has_job = 0)
        while (!has_job)
            sched_yield();
    return unused;
}

static void talk(int connection) {
    for (char line[64]; hear(connection, line); say(connection, "ok\n"))
        has_job = write(jobs[1], line, 1) == 1;
}

int main(void) {
    if (pipe(jobs) != 0)
        return 1;
    start_thread(take_turns, 0);
    start_thread(take_turns, 0);
    start_thread(spin, 0);
    serve_in_turn(talk);
}
