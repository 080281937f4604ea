// Both sides of a line protocol inside a stream cipher that is keyed anew for each connection.
//
//     wrapped          the server, which crashes on the line CRASH
//     wrapped tunnel   a client that passes on its standard input
//     wrapped hooked   a client that hands statewalk its one line before it encrypts
//     wrapped fragile  a client that aborts at the server's first word
//     wrapped fetch    a client that crashes on an answer that starts with G

#include <statewalk.h>
#include <sys/random.h>

#include "puzzle.h"

static uint64_t key;

static void cipher(char *bytes, size_t length) {
    for (size_t i = 0; i < length; i++) {
        key = key * 6364136223846793005 + 1442695040888963407;
        bytes[i] ^= (char)(key >> 56);
    }
}

static void say(int connection, char *line, size_t length) {
    cipher(line, length);
    send(connection, line, length, MSG_NOSIGNAL);
}

static int hear(int connection, char *line) {
    ssize_t length = read(connection, line, MESSAGE_CAPACITY);
    if (length <= 0)
        return 0;
    cipher(line, (size_t)length);
    line[length] = 0;
    return 1;
}

PLANTED static void obey(const char *line, const char *fatal) {
    if (starts_with(line, fatal))
        OVERFLOW_THE_HEAP();
}

static int dial(const char *mode) {
    struct sockaddr_in address = {AF_INET, htons(PORT), {htonl(INADDR_LOOPBACK)}, {0}};
    int connection = socket(AF_INET, SOCK_STREAM, 0);
    if (connect(connection, (struct sockaddr *)&address, sizeof address) != 0) {
        puts("nobody is there");
        return 1;
    }
    if (read(connection, &key, sizeof key) != sizeof key)
        return 1;
    char line[MESSAGE_CAPACITY + 1] = "HELLO you\n";
    size_t length = strlen(line);
    if (strcmp(mode, "tunnel") == 0) {
        ssize_t count;
        while ((count = read(0, line, MESSAGE_CAPACITY)) > 0) {
            say(connection, line, (size_t)count);
            if (hear(connection, line))
                dprintf(1, "heard %s", line);
        }
        return 0;
    }
    if (strcmp(mode, "hooked") == 0)
        statewalk_flight(line, &length, MESSAGE_CAPACITY);
    say(connection, line, length);
    if (hear(connection, line) && strcmp(mode, "fetch") == 0)
        obey(line, "G");
    if (strcmp(mode, "fragile") == 0)
        abort();
    return 0;
}

int main(int argc, char **argv) {
    if (argc > 1)
        return dial(argv[1]);
    for (int listener = bind_loopback(SOCK_STREAM);;) {
        int connection = accept(listener, NULL, NULL);
        char line[MESSAGE_CAPACITY + 1];
        getrandom(&key, sizeof key, 0);
        send(connection, &key, sizeof key, MSG_NOSIGNAL);
        while (hear(connection, line)) {
            obey(line, "CRASH");
            say(connection, strcpy(line, "fine\n"), 5);
        }
        close(connection);
    }
}
