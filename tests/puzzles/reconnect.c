// An upload that a hang-up has cut short is resumed on the next connection.
// Repetition and some checks play a session again, which would be a way round the ablation.
// expect: heap-use-after-free in handle
// runs: 10000
// needs: disconnects,sources
// options: --without memory-leak,descriptor-leak,hang,flood,repetition
// seed: send "UPLOAD"; send "RESUME"; send "FINISH"

#include "puzzle.h"

static volatile char *upload;

PLANTED static const char *handle(const char *message, size_t length) {
    (void)length;
    if (starts_with(message, "UPLOAD"))
        upload = malloc(16);
    else if (starts_with(message, "FINISH"))
        upload = NULL;
    else if (starts_with(message, "RESUME") && upload)
        upload[0] = 1;
    return "ok\n";
}

int main(void) {
    int listener = bind_loopback(SOCK_STREAM);
    for (volatile char *freed = NULL;; freed = upload) {
        converse(accept(listener, NULL, NULL), handle);
        if (upload != freed)
            free((void *)upload);
    }
}
