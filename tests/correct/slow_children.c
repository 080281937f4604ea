// Runs a script in a child and waits for its output, and kills one that takes a minute.
// seed: send "RUN"; send "LOOP"
#include "correct.h"

static void talk(int connection) {
    for (char line[64]; hear(connection, line); say(connection, "ok\n")) {
        int output[2], is_endless = starts_with(line, "LOOP");
        if (!(is_endless || starts_with(line, "RUN")) || pipe(output) != 0)
            continue;
        pid_t child = fork();
        if (child == 0) {
            sleep(is_endless ? 100000 : 45);
            _exit(write(output[1], "done\n", 5) < 0);
        }
        close(output[1]);
        if (is_endless && poll(&(struct pollfd){output[0], POLLIN, 0}, 1, 60000) == 0)
            kill(child, SIGKILL);
        while (read(output[0], line, 64) > 0) {}
        close(output[0]);
        waitpid(child, NULL, 0);
    }
}

int main(void) { serve_by_threads(talk); }
