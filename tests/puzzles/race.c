// Two threads, each with a client, both see that the last ticket is there.
// expect: double-free in take
// runs: 30000
// needs: thread-orders
// options: --without memory-leak
// depends: thread order
// natively: may reproduce
// seed: send "OFFER"; send "TAKE"

#include "puzzle.h"

#include <pthread.h>

static char *volatile ticket;
static volatile int audits;

PLANTED static const char *take(void) {
    char *seen = ticket;
    if (!seen)
        return "sold out\n";
    for (volatile int check = 0; check < 8; check++)
        audits++;
    ticket = NULL;
    free(seen);
    return "yours\n";
}

static const char *handle(const char *message, size_t length) {
    (void)length;
    if (starts_with(message, "OFFER"))
        ticket = malloc(16);
    return starts_with(message, "TAKE") ? take() : "ok\n";
}

static void *work(void *listener) {
    for (;;)
        converse(accept(*(int *)listener, NULL, NULL), handle);
}

int main(void) {
    pthread_t second;
    int listener = bind_loopback(SOCK_STREAM);
    if (pthread_create(&second, NULL, work, &listener) == 0)
        work(&listener);
}
