// The bug is in the code that sends a file, and the served folder is empty.
// expect: heap-buffer-overflow in download
// runs: 5000
// needs: files
// seed: send "GET report"

#include "puzzle.h"

#include <fcntl.h>
#include <sys/stat.h>

PLANTED static void download(int file) {
    char first;
    if (read(file, &first, 1) == 1)
        OVERFLOW_THE_HEAP();
    close(file);
}

static int folder;

static const char *handle(const char *message, size_t length) {
    if (length < 5 || !starts_with(message, "GET ") || strpbrk(message, "./"))
        return "what?\n";
    int file = openat(folder, message + 4, O_RDONLY);
    if (file >= 0)
        download(file);
    return file >= 0 ? "sent\n" : "missing\n";
}

int main(void) {
    mkdir("/tmp/statewalk-puzzle", 0755);
    folder = open("/tmp/statewalk-puzzle", O_RDONLY | O_DIRECTORY);
    serve(handle);
}
