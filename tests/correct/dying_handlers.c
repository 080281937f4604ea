// A process for each client, which ends by SIGALRM when that is idle and by SIGPIPE when it is gone.
// seed: send "a"; close; open; send "b"; wait 31s
#include "correct.h"

static void talk(int connection) {
    for (char line[64]; alarm(20), hear(connection, line);)
        dprintf(connection, "ok\n");
    for (int line = 0; line < 3; line++)
        dprintf(connection, "bye\n");
}

int main(void) { serve_by_processes(talk); }
