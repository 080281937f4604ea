// Each way to assign a state in C. It prints what a wrong conversion would change.

#include <errno.h>
#include <stdio.h>

#define TRUE 1
#define BASE 0x100
#define HELLO (BASE | 1)
#define KEYS \
    (BASE | 2)
#define DONE 7
#define OPTION_A 1
#define OPTION_B 2
#define OPTION_C 4
#define FINISH(s) ((s)->step = DONE)
#define SET(field, value) field = value
#define RESET session.count = 0

typedef enum phase { IDLE, OPEN, CLOSED = -3 } phase_t;
enum { FIRST = 10, SECOND, THIRD };

typedef struct {
    phase_t phase;
    int step, count, error, options;
    unsigned narrow : 2;
    int logged_in, verbose;
    struct {
        unsigned char stage;
    } inner;
    union {
        volatile short shared;
        _Bool yes;
    };
    _Atomic phase_t atomic;
    __int128 wide;
    phase_t streams[2];
    char *buffer;
} session_t;

static session_t session;
static unsigned long long global;

static void set_stage(int stage) { session.inner.stage = stage; }
static void forward(int stage) { set_stage(stage); }

int main(int argc, char **argv) {
    static phase_t kept;
    phase_t local;
    char byte;
    session_t *s = &session;
    local = OPEN;
    s->phase = argc > 5 ? IDLE : local;
    s->step = HELLO;
    SET(s->step, KEYS);
    FINISH(s);
    forward(FIRST), forward(SECOND), set_stage(THIRD);
    RESET;
    s->count++;
    s->error = EINVAL, s->error = ENOENT, s->error = EPERM;
    s->options = OPTION_A, s->options = OPTION_B, s->options = OPTION_C;
    s->options |= OPTION_A;
    s->logged_in = TRUE;
    s->verbose = argc > 1;
    printf("%d\n", (s->narrow = argc + 5) - 3 < 0);
    s->yes = 0.5 * argc;
    s->yes = argv;
    s->shared = s->count = 65537 * argc;
    s->atomic = CLOSED;
    s->wide = (__int128)argc << 100;
    s->streams[argc] = kept = CLOSED;
    s->buffer = &byte;
    s->buffer[0] = 'a';
    global = 1e19 * argc;
    if (s->logged_in && !s->verbose && s->step == DONE)
        printf("%s:%d %d %d %llu %d\n", __FILE__, __LINE__, s->shared, (int)(s->wide >> 100), global,
               (int)sizeof(s->shared = 1));
    return 0;
}
