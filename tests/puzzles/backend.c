// A proxy trusts its backend's answer, once that has the id of its request.
// expect: heap-buffer-overflow in take_answer
// runs: 30000
// needs: backends
// seed: send "FETCH"

#include "puzzle.h"

PLANTED static const char *take_answer(const char *request, const char *answer) {
    if (hash_of(answer, 6) != hash_of(request, 6))
        return "not mine\n";
    if (starts_with(answer + 6, "MOVED"))
        OVERFLOW_THE_HEAP();
    return "fetched\n";
}

static const char *handle(const char *message, size_t length) {
    if (length < 5 || !starts_with(message, "FETCH"))
        return "what?\n";
    struct sockaddr_in address = {AF_INET, htons(PORT + 1), {htonl(INADDR_LOOPBACK)}, {0}};
    const char *request = "q83z1 please", *reply = "no backend\n";
    char answer[MESSAGE_CAPACITY + 1] = "";
    int backend = socket(AF_INET, SOCK_STREAM, 0);
    if (connect(backend, (struct sockaddr *)&address, sizeof address) == 0 &&
        send(backend, request, strlen(request), MSG_NOSIGNAL) > 0 &&
        read(backend, answer, MESSAGE_CAPACITY) > 0)
        reply = take_answer(request, answer);
    close(backend);
    return reply;
}

int main(void) { serve(handle); }
