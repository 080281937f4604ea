// One client watches another's note, which that one then discards.
// expect: heap-use-after-free in handle
// runs: 30000
// needs: clients
// options: --without memory-leak
// depends: nothing
// seed: send "WRITE"; send "WATCH"; send "PEEK"; send "DISCARD"

#include "puzzle.h"

#include <poll.h>

enum { CLIENTS = 4 };
static struct client {
    char *note;
    volatile char *watched;
} clients[CLIENTS];

PLANTED static const char *handle(struct client *client, const char *message) {
    if (starts_with(message, "WRITE") && !client->note) {
        client->note = calloc(1, 16);
    } else if (starts_with(message, "DISCARD")) {
        free(client->note);
        client->note = NULL;
    } else if (starts_with(message, "WATCH")) {
        for (struct client *other = clients; other < clients + CLIENTS; other++)
            if (other != client && other->note)
                client->watched = other->note;
    } else if (starts_with(message, "PEEK") && client->watched) {
        return client->watched[0] ? "written\n" : "blank\n";
    }
    return "ok\n";
}

int main(void) {
    struct pollfd waits[CLIENTS + 1] = {[CLIENTS] = {bind_loopback(SOCK_STREAM), POLLIN, 0}};
    for (int i = 0; i < CLIENTS; i++)
        waits[i] = (struct pollfd){-1, POLLIN, 0};
    while (poll(waits, CLIENTS + 1, -1) > 0) {
        int arrival = waits[CLIENTS].revents ? accept(waits[CLIENTS].fd, NULL, NULL) : -1;
        for (int i = 0; i < CLIENTS; i++) {
            char message[MESSAGE_CAPACITY + 1] = "";
            if (waits[i].fd < 0) {
                waits[i].fd = arrival;
                arrival = -1;
            } else if (waits[i].revents && read(waits[i].fd, message, MESSAGE_CAPACITY) > 0) {
                const char *reply = handle(&clients[i], message);
                send(waits[i].fd, reply, strlen(reply), MSG_NOSIGNAL);
            } else if (waits[i].revents) {
                close(waits[i].fd);
                waits[i].fd = -1;
                clients[i] = (struct client){NULL, NULL};
            }
        }
        if (arrival >= 0)
            close(arrival);
    }
}
