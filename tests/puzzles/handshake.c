// Four flights, each of which proves that it has seen the one before. The bug needs an edit in the
// first and one in the third, and after the first a recording of the third is stale. With an
// argument, this is the client.
// expect: heap-buffer-overflow in finish
// runs: 40000
// peer: ./plain client

#include "puzzle.h"

struct flight {
    uint64_t proof;
    unsigned char option, rest[7];
};

static uint64_t digest(const void *bytes, size_t length) {
    uint64_t hash = 0xcbf29ce484222325;
    for (size_t i = 0; i < length; i++)
        hash = (hash ^ ((const unsigned char *)bytes)[i]) * 0x100000001b3;
    return hash;
}

static int receive(int connection, struct flight *flight) {
    return read(connection, flight, sizeof *flight) == sizeof *flight;
}

static struct flight answer(int connection, const struct flight *last) {
    struct flight next = {digest(last, sizeof *last), 1, "flight"};
    send(connection, &next, sizeof next, MSG_NOSIGNAL);
    return next;
}

// It compares digests, so that no logged operand is in the flight.
static int follows(const struct flight *flight, const struct flight *last) {
    uint64_t expected = digest(last, sizeof *last);
    return digest(&flight->proof, sizeof expected) == digest(&expected, sizeof expected);
}

static volatile int is_resumed;

PLANTED static void finish(const struct flight *third) {
    if (is_resumed && third->option == 0xc5)
        OVERFLOW_THE_HEAP();
}

static void serve_handshake(int connection) {
    struct flight first, second, third;
    if (!receive(connection, &first))
        return;
    is_resumed = 0;
    if (first.option == 0x7e)
        is_resumed = 1;
    second = answer(connection, &first);
    if (!receive(connection, &third) || !follows(&third, &second))
        return;
    finish(&third);
    answer(connection, &third);
}

static int dial(void) {
    struct sockaddr_in address = {AF_INET, htons(PORT), {htonl(INADDR_LOOPBACK)}, {0}};
    int connection = socket(AF_INET, SOCK_STREAM, 0);
    struct flight second, third, fourth;
    if (connect(connection, (struct sockaddr *)&address, sizeof address) != 0)
        return 1;
    answer(connection, &(struct flight){0, 0, "nonce"});
    if (!receive(connection, &second))
        return 1;
    third = answer(connection, &second);
    return !receive(connection, &fourth) || !follows(&fourth, &third);
}

int main(int argc, char **argv) {
    (void)argv;
    if (argc > 1)
        return dial();
    for (int listener = bind_loopback(SOCK_STREAM);;) {
        int connection = accept(listener, NULL, NULL);
        serve_handshake(connection);
        close(connection);
    }
}
