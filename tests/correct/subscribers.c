// A thread for each client. One that subscribes waits, on a condition variable, a semaphore or a
// pipe, until another client publishes.
// seed: send "WAIT"; send 1 "READ"; send 3 "TAKE"; send 2 "POST"
#include "correct.h"

#include <semaphore.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t posted = PTHREAD_COND_INITIALIZER;
static sem_t items;
static int news[2];

static void talk(int connection) {
    for (char line[64]; hear(connection, line); say(connection, "ok\n")) {
        if (starts_with(line, "WAIT")) {
            pthread_mutex_lock(&lock);
            pthread_cond_wait(&posted, &lock);
            pthread_mutex_unlock(&lock);
        } else if (starts_with(line, "READ") && read(news[0], line, 1) != 1) {
            return;
        } else if (starts_with(line, "TAKE")) {
            sem_wait(&items);
        } else if (starts_with(line, "POST")) {
            sem_post(&items);
            pthread_cond_broadcast(&posted);
            if (write(news[1], "x", 1) < 0)
                return;
        }
    }
}

int main(void) {
    sem_init(&items, 0, 0);
    if (pipe(news) != 0 || fcntl(news[1], F_SETFL, O_NONBLOCK) != 0)
        return 1;
    serve_by_threads(talk);
}
