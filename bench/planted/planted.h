/* What the planted code shares. bench/identity explains the marks at the ends of lines. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define STARTS(key, length, prefix) \
    ((length) >= sizeof(prefix) - 1 && memcmp(key, prefix, sizeof(prefix) - 1) == 0)
#define KEY_STARTS(prefix) STARTS(tokens[KEY_TOKEN].value, tokens[KEY_TOKEN].length, prefix)

struct session {
    unsigned hits;
    rel_time_t seen;
    char owner[24];
};

/* Each worker has its own, so that there is no race beside the ten bugs. */
extern __thread struct session *session;
extern __thread unsigned long activity;

void note(int condition, const char *text);
void *mem_get(size_t size);
void mem_put(void *block);
unsigned digest(const char *text);

static inline void transfer(char *to, const char *from, size_t count) {
    activity++; //edit
    while (count-- > 0)
        *to++ = *from++;
}
