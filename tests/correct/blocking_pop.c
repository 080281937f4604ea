// A thread for each client, and a queue that another client fills. POP waits for an item while it
// holds a lock, and PEEK waits for one and leaves it there.
// seed: send "POP"; send 1 "POP"; send 2 "PEEK"; send 3 "PUSH"
#include "correct.h"

#include <semaphore.h>

static pthread_mutex_t receiver = PTHREAD_MUTEX_INITIALIZER;
static sem_t items;

static void talk(int connection) {
    for (char line[64]; hear(connection, line); say(connection, "ok\n")) {
        if (starts_with(line, "POP")) {
            pthread_mutex_lock(&receiver);
            sem_wait(&items);
            pthread_mutex_unlock(&receiver);
        } else if (starts_with(line, "PEEK")) {
            sem_wait(&items);
            sem_post(&items);
        } else if (starts_with(line, "PUSH")) {
            sem_post(&items);
        }
    }
}

int main(void) {
    sem_init(&items, 0, 0);
    serve_by_threads(talk);
}
