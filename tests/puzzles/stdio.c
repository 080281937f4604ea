// Lines read with stdio, whose system calls are made inside libc.
// expect: heap-buffer-overflow in read_lines
// runs: 50000

#include "puzzle.h"

PLANTED static void read_lines(FILE *in, FILE *out) {
    char line[128];
    while (fgets(line, sizeof line, in)) {
        if (starts_with(line, "EXPAND"))
            OVERFLOW_THE_HEAP();
        fprintf(out, "%zu bytes\n", strlen(line));
        fflush(out);
    }
}

int main(void) {
    int listener = bind_loopback(SOCK_STREAM);
    for (;;) {
        int connection = accept(listener, NULL, NULL);
        FILE *in = fdopen(connection, "r"), *out = fdopen(dup(connection), "w");
        if (!in || !out)
            return 1;
        read_lines(in, out);
        fclose(in);
        fclose(out);
    }
}
