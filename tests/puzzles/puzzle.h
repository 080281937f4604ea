// What the puzzles share: a loopback server that hands each message to a function.
//
// A puzzle starts with comments that tell the test harness what to expect:
//
//     expect: KIND in FUNCTION   the finding, or `none`
//     runs: N                    the budget
//     seed: STEP; STEP           optional, and may be repeated: without one it starts from none
//     options: OPTIONS           optional, for `statewalk run`
//     rule: RULE                 optional, for `--rule`
//     needs: NAME                optional: `--without` it, ten times the runs do not solve it
//     depends: TEXT              optional: what the report says that it depends on; by default `nothing`
//     natively: RESULT           with a dependence: `reproduces`, `may reproduce`,
//                                `does not reproduce` or `is not played`. With none:
//                                `needs statewalk`, for an experiment that only that can do
//     sanitizer: NAME            optional, as for `statewalk build`
//     flags: FLAGS               optional, for the compiler
//     peer: COMMAND              optional: `./plain` is the puzzle built by plain clang. From a
//                                recording of that peer, ten times the runs do not solve it
//     library: FILE              optional: built with -shared -fPIC as the executable's name + ".so"

#pragma once

#include <arpa/inet.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum { PORT = 7777, MESSAGE_CAPACITY = 512 };

// Marks the function that a finding names, which must keep its own frame.
#define PLANTED __attribute__((noinline, disable_tail_calls))

// Writes past the end of a heap block. A macro, so that the report's top frame is the puzzle's.
#define OVERFLOW_THE_HEAP()                                                                        \
    do {                                                                                           \
        volatile char *volatile block = (char *)malloc(8);                                         \
        block[8] = 1;                                                                              \
        free((void *)block);                                                                       \
    } while (0)

static inline int bind_loopback(int type) {
    struct sockaddr_in address = {AF_INET, htons(PORT), {htonl(INADDR_LOOPBACK)}, {0}};
    int on = 1, fd = socket(AF_INET, type, 0);
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    if (bind(fd, (struct sockaddr *)&address, sizeof address) != 0 ||
        (type == SOCK_STREAM && listen(fd, 8) != 0)) {
        perror("cannot listen");
        exit(1);
    }
    return fd;
}

// Takes a message, which has a terminator after its last byte, and returns the reply.
typedef const char *handler(const char *message, size_t length);

static inline void converse(int connection, handler *handle) {
    char message[MESSAGE_CAPACITY + 1];
    ssize_t length;
    while ((length = read(connection, message, MESSAGE_CAPACITY)) > 0) {
        message[length] = 0;
        const char *reply = handle(message, (size_t)length);
        send(connection, reply, strlen(reply), MSG_NOSIGNAL);
    }
    close(connection);
}

__attribute__((noreturn)) static inline void serve(handler *handle) {
    int listener = bind_loopback(SOCK_STREAM);
    for (;;)
        converse(accept(listener, NULL, NULL), handle);
}

static inline int starts_with(const char *message, const char *word) {
    return strncmp(message, word, strlen(word)) == 0;
}

// FNV-1a. Checking a message by its hash tells the search nothing of what it should be.
static inline uint32_t hash_of(const char *bytes, size_t length) {
    uint32_t hash = 2166136261;
    for (size_t i = 0; i < length; i++)
        hash = (hash ^ (uint8_t)bytes[i]) * 16777619;
    return hash;
}
