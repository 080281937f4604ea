// Tells the time, and has a bug that shows on one day only.
#include "puzzle.h"

#include <sys/stat.h>
#include <time.h>

PLANTED static const char *handle(const char *message, size_t length) {
    static char reply[100];
    struct stat folder, file;
    if (length == 5 && starts_with(message, "renew") && time(NULL) / 86400 == 1800000000 / 86400)
        abort();
    stat("/usr", &folder);
    fclose(fopen("new", "w"));
    stat("new", &file);
    sprintf(reply, "clock %ld, folder %ld, new file %ld\n", time(NULL), folder.st_mtime, file.st_mtime);
    return reply;
}

int main(void) {
    long earliest = 0;
    FILE *file = fopen("not-before", "r");
    if (file && fscanf(file, "%ld", &earliest) == 1 && time(NULL) < earliest)
        return 1;
    serve(handle);
}
