// A client holds a lock from BEGIN until it ends its transaction or leaves. Others wait meanwhile.
// seed: send "BEGIN"; send 1 "GET"; send 2 "BEGIN"; wait 31s; send "END"
#include "correct.h"

static pthread_rwlock_t table = PTHREAD_RWLOCK_INITIALIZER;
static pthread_mutex_t writer = PTHREAD_MUTEX_INITIALIZER;

static void end_transaction(int *is_open) {
    if (*is_open) {
        pthread_rwlock_unlock(&table);
        pthread_mutex_unlock(&writer);
    }
    *is_open = 0;
}

static void talk(int connection) {
    int is_open = 0;
    for (char line[64]; hear(connection, line); say(connection, "ok\n")) {
        if (starts_with(line, "END")) {
            end_transaction(&is_open);
        } else if (!is_open && starts_with(line, "BEGIN")) {
            pthread_mutex_lock(&writer);
            pthread_rwlock_wrlock(&table);
            is_open = 1;
        } else if (!is_open) {
            pthread_rwlock_rdlock(&table);
            pthread_rwlock_unlock(&table);
        }
    }
    end_transaction(&is_open);
}

int main(void) { serve_by_threads(talk); }
