// Three threads take turns at accept, under a lock. The main thread sleeps on a lock for good.
// seed: send "a"; close; send 1 "b"; send 2 "c"; open; send "QUIT"; send 3 "d"
#include "correct.h"

static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER, forever = PTHREAD_MUTEX_INITIALIZER;

static void *work(void *listener) {
    for (;;) {
        pthread_mutex_lock(&turn);
        int connection = accept_client((int)(long)listener);
        pthread_mutex_unlock(&turn);
        for (char line[64]; hear(connection, line) && !starts_with(line, "QUIT");)
            say(connection, "ok\n");
        close(connection);
    }
}

int main(void) {
    int listener = bind_loopback(SOCK_STREAM);
    for (int worker = 0; worker < 3; worker++)
        start_thread(work, listener);
    pthread_mutex_lock(&forever);
    pthread_mutex_lock(&forever);
}
