// Each command leaves its handler stuck, in a function named after it. The argument says how
// clients are served: in `turn`, by `threads` or by `processes`.
#include "../correct/correct.h"

#include <linux/futex.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/sem.h>
#include <sys/syscall.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t table = PTHREAD_RWLOCK_INITIALIZER;
static char page[100000];
static int ends[2], set;
static sem_t *guard;
static atomic_int word;

PLANTED static void relock(void) { pthread_mutex_lock(&mutex), pthread_mutex_lock(&mutex); }

PLANTED static void upgrade(void) { pthread_rwlock_rdlock(&table), pthread_rwlock_wrlock(&table); }

PLANTED static void lock_file(void) {
    for (int time = 0; time < 2; time++)
        flock(open("lock", O_CREAT | O_RDWR, 0600), LOCK_EX);
}

PLANTED static void take_semaphore(void) {
    sem_wait(guard), sem_wait(guard);
    sem_post(guard), sem_post(guard);
}

PLANTED static void take_system_v(void) {
    for (int time = 0; time < 3; time++)
        semop(set, &(struct sembuf){0, time < 2 ? -1 : 2, 0}, 1);
}

// A mutex of three states, as Rust has.
PLANTED static void take_word(void) {
    for (int time = 0; time < 2; time++)
        while (atomic_exchange(&word, 2) != 0)
            syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 2, NULL);
}

PLANTED static void overfill(void) { write(ends[1], page, sizeof page); }

PLANTED static void wait_first(void) {
    if (fork() == 0)
        _exit(write(ends[1], page, sizeof page) < 0);
    wait(NULL);
}

PLANTED static void read_to_end(void) {
    if (fork() == 0)
        _exit(0);
    while (read(ends[0], page, 1) > 0) {}
}

PLANTED static void keep_input_open(void) {
    int input[2];
    pipe(input);
    if (fork() == 0) {
        close(input[1]);
        _exit(read(input[0], page, 1) < 0);
    }
    close(ends[1]);
    read(ends[0], page, 1);
}

PLANTED static void keep_trying(void) {
    pthread_mutex_lock(&mutex);
    while (pthread_mutex_timedlock(&mutex, &(struct timespec){time(NULL) + 5, 0}) != 0) {}
}

PLANTED static void oversleep(void) { sleep(3700); }

PLANTED static void check_in(void) { pthread_mutex_lock(&mutex), pthread_mutex_unlock(&mutex); }

static void talk(int connection) {
    for (char line[64]; hear(connection, line); say(connection, "ok\n")) {
        pipe(ends);
#define COMMAND(name) if (starts_with(line, #name)) name();
        COMMAND(relock) COMMAND(upgrade) COMMAND(lock_file) COMMAND(overfill) COMMAND(wait_first)
        COMMAND(read_to_end) COMMAND(keep_input_open) COMMAND(oversleep) COMMAND(check_in)
        COMMAND(take_semaphore) COMMAND(take_system_v) COMMAND(take_word) COMMAND(keep_trying)
        if (starts_with(line, "abandon")) {
            pthread_mutex_lock(&mutex);
            return;
        }
    }
}

static void *do_chores(void *unused) {
    for (;;)
        sleep(1);
    return unused;
}

int main(int argc, char **argv) {
    guard = mmap(NULL, sizeof *guard, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    sem_init(guard, 1, 1);
    set = semget(IPC_PRIVATE, 1, 0600);
    semctl(set, 0, SETVAL, 1);
    if (strcmp(argv[argc - 1], "processes") == 0)
        serve_by_processes(talk);
    start_thread(do_chores, 0);
    if (strcmp(argv[argc - 1], "threads") == 0)
        serve_by_threads(talk);
    serve_in_turn(talk);
}
