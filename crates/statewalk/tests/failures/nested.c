// Passes on a nested function of GNU C, in two threads. It is a server, or a plugin for plugins.c.
#include "puzzle.h"

#include <pthread.h>

static void *sum(void *result) {
    int total = 40;
    int add(int more) { return total += more; }
    int (*volatile function)(int) = add;
    *(int *)result = function(2);
    return NULL;
}

const char *answer(const char *message, size_t length) {
    (void)message, (void)length;
    static char reply[40];
    int sums[2];
    pthread_t thread;
    sum(&sums[0]);
    pthread_create(&thread, NULL, sum, &sums[1]);
    pthread_join(thread, NULL);
    sprintf(reply, "sums %d %d\n", sums[0], sums[1]);
    return reply;
}

#ifndef PLUGIN
int main(void) { serve(answer); }
#endif
