// A libFuzzer harness with each fault that libFuzzer reports, and with habits that are no faults.
#include "puzzle.h"

#include <dlfcn.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/mman.h>
#include <sys/wait.h>

__attribute__((weak)) void __lsan_ignore_object(const void *);
__attribute__((weak)) void __lsan_register_root_region(const void *, size_t);

struct node {
    struct node *volatile next;
};

static struct node *volatile kept, *volatile context, *volatile handed_over, *volatile *region;
static __thread struct node *volatile local;
static pthread_key_t key;
static sem_t taken;

PLANTED static struct node *make_list(int length, struct node *rest) {
    while (length-- > 0) {
        struct node *node = malloc(sizeof *node);
        node->next = rest;
        rest = node;
    }
    return rest;
}

PLANTED static void give_up(void) { exit(0); }

static void *hold_on_stack(void *unused) {
    struct node *volatile held = handed_over;
    handed_over = NULL;
    sem_post(&taken);
    while (held)
        pause();
    return unused;
}

int LLVMFuzzerInitialize(int *argc, char ***argv) {
    (void)argc, (void)argv;
    context = make_list(1, NULL);
    region = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (__lsan_register_root_region)
        __lsan_register_root_region((void *)region, 4096);
    sem_init(&taken, 0, 0);
    return pthread_key_create(&key, NULL);
}

#define ON(word) if (size == sizeof word - 1 && memcmp(data, word, sizeof word - 1) == 0)

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    ON("exit") give_up();
    ON("write") *(volatile uint8_t *)&data[2] = 0;
    ON("leak") {
        handed_over = make_list(3, NULL);
        handed_over = NULL;
    }
    ON("huge") {
        void *volatile block = malloc(3UL << 30);
        free(block);
    }
    // A second time, this loses the first list.
    ON("keep") kept = make_list(2, NULL);

    ON("context") context->next = make_list(2, context->next);
    ON("local") local = make_list(1, local);
    ON("specific") pthread_setspecific(key, make_list(1, pthread_getspecific(key)));
    ON("ignored") if (__lsan_ignore_object) __lsan_ignore_object(make_list(2, NULL));
    ON("region") *region = make_list(1, *region);
    ON("many") {
        local = make_list(1000, local);
        for (int count = 0; count < 700; count++) {
            struct node *first = local;
            local = first->next;
            free(first);
        }
    }
    ON("fork") {
        if (fork() == 0)
            exit(0);
        wait(NULL);
    }
    ON("library") dlopen("libutil.so.1", RTLD_NOW);
    ON("thread") {
        pthread_t thread;
        handed_over = make_list(1, NULL);
        pthread_create(&thread, NULL, hold_on_stack, NULL);
        sem_wait(&taken);
    }
    return 0;
}
