// Dials its database every five seconds until that is up.
// seed: send "QUERY"; wait 31s
#include "correct.h"

static int is_database_up(void) {
    struct sockaddr_in address = {AF_INET, htons(5432), {htonl(INADDR_LOOPBACK)}, {0}};
    int backend = socket(AF_INET, SOCK_STREAM, 0);
    int is_up = connect(backend, (struct sockaddr *)&address, sizeof address) == 0;
    close(backend);
    return is_up;
}

static void talk(int connection) {
    for (char line[64]; hear(connection, line); say(connection, "ok\n"))
        while (starts_with(line, "QUERY") && !is_database_up())
            sleep(5);
}

int main(void) { serve_in_turn(talk); }
