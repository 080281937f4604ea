// Holds a lock through ten minutes of short sleeps, beside a thread that wakes very often.
// seed: send "BACKUP"; send 1 "GET"
#include "correct.h"

static pthread_mutex_t store = PTHREAD_MUTEX_INITIALIZER;

static void *do_chores(void *unused) {
    for (;; usleep(10000))
        for (volatile int chore = 0; chore < 4000; chore++) {}
    return unused;
}

static void talk(int connection) {
    for (char line[64]; hear(connection, line); say(connection, "ok\n")) {
        pthread_mutex_lock(&store);
        for (int second = starts_with(line, "BACKUP") ? 600 : 0; second > 0; second--)
            sleep(1);
        pthread_mutex_unlock(&store);
    }
}

int main(void) {
    start_thread(do_chores, 0);
    serve_by_threads(talk);
}
