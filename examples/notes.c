// A note server with a bug that no single message can reach. It takes one command a line:
//
//     LOGIN         start a session
//     DRAFT text    begin a note
//     SHOW          print the note
//     LOGOUT        end the session
//
// Logging out frees the draft but keeps the pointer, so the next session uses freed memory.

#include <arpa/inet.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum { PORT = 7070 };

struct client {
    enum { GUEST, LOGGED_IN, DRAFTING } state;
    char *draft;
};

static const char *log_out(struct client *client) {
    free(client->draft); // The bug: client->draft = NULL is missing.
    client->state = GUEST;
    return "goodbye";
}

static const char *answer(struct client *client, const char *line) {
    if (client->state == GUEST) {
        if (strcmp(line, "LOGIN") != 0)
            return "log in first";
        client->state = LOGGED_IN;
        return "welcome";
    }
    if (strncmp(line, "DRAFT ", 6) == 0) {
        client->draft = realloc(client->draft, strlen(line + 6) + 1);
        if (!client->draft)
            exit(1);
        strcpy(client->draft, line + 6);
        client->state = DRAFTING;
        return "saved";
    }
    if (strcmp(line, "SHOW") == 0)
        return client->draft && client->draft[0] ? client->draft : "no draft";
    if (strcmp(line, "LOGOUT") == 0)
        return log_out(client);
    return "unknown command";
}

static void serve(int connection) {
    struct client client = {.state = GUEST};
    char line[256];
    ssize_t length;
    // To stay short, this takes each read for one line.
    while ((length = read(connection, line, sizeof line - 1)) > 0) {
        line[length] = '\0';
        line[strcspn(line, "\r\n")] = '\0';
        dprintf(connection, "%s\n", answer(&client, line));
    }
    if (client.state != GUEST)
        log_out(&client);
    close(connection);
}

int main(void) {
    struct sockaddr_in address = {
        .sin_family = AF_INET,
        .sin_port = htons(PORT),
        .sin_addr.s_addr = htonl(INADDR_LOOPBACK),
    };
    int on = 1, listener = socket(AF_INET, SOCK_STREAM, 0);
    setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    if (bind(listener, (struct sockaddr *)&address, sizeof address) != 0 || listen(listener, 8) != 0) {
        perror("notes: cannot listen");
        return 1;
    }
    signal(SIGPIPE, SIG_IGN);
    for (;;) {
        int connection = accept(listener, NULL, NULL);
        if (connection >= 0)
            serve(connection);
    }
}
