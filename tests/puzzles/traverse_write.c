// Takes the name of an upload in one message, and writes it in the next.
// expect: path-traversal in store
// runs: 5000
// seed: send "NAME report"; send "DATA abc"
// needs: path-traversal
// natively: needs statewalk

#include "puzzle.h"

#include <fcntl.h>

static char name[MESSAGE_CAPACITY];

PLANTED static int store(const char *data) {
    char path[MESSAGE_CAPACITY + 16];
    snprintf(path, sizeof path, "/var/tmp/%s", name);
    int file = open(path, O_WRONLY | O_CREAT | O_EXCL, 0600);
    int is_written = write(file, data, strlen(data)) >= 0;
    close(file);
    return is_written;
}

static const char *handle(const char *message, size_t length) {
    (void)length;
    if (starts_with(message, "NAME "))
        strcpy(name, message + 5);
    return starts_with(message, "DATA ") && !store(message + 5) ? "failed\n" : "ok\n";
}

int main(void) { serve(handle); }
