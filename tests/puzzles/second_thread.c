// One thread reads, and hands each message to another, which has the bug.
// expect: heap-buffer-overflow in work
// runs: 50000

#include "puzzle.h"

#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static const char *job;

PLANTED static void *work(void *unused) {
    pthread_mutex_lock(&lock);
    for (;;) {
        while (!job)
            pthread_cond_wait(&changed, &lock);
        if (starts_with(job, "COMPACT"))
            OVERFLOW_THE_HEAP();
        job = NULL;
        pthread_cond_broadcast(&changed);
    }
    return unused;
}

static const char *handle(const char *message, size_t length) {
    (void)length;
    pthread_mutex_lock(&lock);
    job = message;
    pthread_cond_broadcast(&changed);
    while (job)
        pthread_cond_wait(&changed, &lock);
    pthread_mutex_unlock(&lock);
    return "done\n";
}

int main(void) {
    pthread_t worker;
    if (pthread_create(&worker, NULL, work, NULL) != 0)
        return 1;
    serve(handle);
}
