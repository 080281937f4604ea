// A correct server for sockets.rs. Its argument is the kind of socket, and each message a command.
// With a command as a second argument, it runs that on a connection to itself that nobody reads.

#define _GNU_SOURCE
#include "puzzle.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/un.h>

static char zeros[4 << 20], errors[64];

static void set(int fd, int level, int option, int value) {
    assert(setsockopt(fd, level, option, &value, sizeof value) == 0);
}

// Writes until the socket takes no more, and says how much it took.
static long room(int fd, int buffer, int size) {
    long total = 0;
    if (buffer)
        set(fd, SOL_SOCKET, SO_SNDBUF, buffer);
    for (long count; (count = send(fd, zeros, size, MSG_DONTWAIT)) > 0;)
        total += count;
    return total;
}

static void stream_when_writable(int fd) {
    struct pollfd entry = {fd, POLLOUT, 0};
    while (poll(&entry, 1, -1) == 1 && entry.revents == POLLOUT)
        assert(send(fd, zeros, 1001, MSG_DONTWAIT) == 1001);
}

static void stream_file(int fd) {
    int file = memfd_create("zeros", 0);
    assert(write(file, zeros, 100000) == 100000);
    while (sendfile(fd, file, &(off_t){0}, 100000) == 100000)
        continue;
}

static void stream_pipe(int fd) {
    int ends[2];
    assert(pipe(ends) == 0);
    while (write(ends[1], zeros, 50000) == 50000 && splice(ends[0], 0, fd, 0, 50000, 0) == 50000)
        continue;
}

// Linux can fail neither of the first two calls: the read has a byte waiting.
static void note_errors(int fd) {
    char byte;
    assert(getsockname(fd, (struct sockaddr *)zeros, &(socklen_t){0}) == 0);
    long first = read(fd, &byte, 1);
    const char *second = recv(fd, &byte, 1, MSG_DONTWAIT) < 0 ? strerrorname_np(errno) : "none";
    const char *third = write(fd, "x", 1) < 0 ? strerrorname_np(errno) : "none";
    snprintf(errors, sizeof errors, "read %ld %s, write %s", first, second, third);
}

static void obey(int fd, const char *command) {
    int first, second;
    char four[4];
    if (sscanf(command, "room %d %d", &first, &second) == 2) {
        printf("%ld\n", room(fd, first, second));
    } else if (sscanf(command, "stream %d", &first) == 1) {
        while (write(fd, zeros, first) > 0)
            continue;
    } else if (sscanf(command, "finite %d %d", &first, &second) == 2) {
        while (second--)
            assert(write(fd, zeros, first) == first);
    } else if (starts_with(command, "retried")) {
        while (send(fd, zeros, 512, MSG_DONTWAIT) > 0 || errno == EAGAIN)
            continue;
    } else if (starts_with(command, "polled")) {
        stream_when_writable(fd);
    } else if (starts_with(command, "sendfile")) {
        stream_file(fd);
    } else if (starts_with(command, "splice")) {
        stream_pipe(fd);
    } else if (starts_with(command, "peek")) {
        assert(recv(fd, four, 4, MSG_PEEK | MSG_WAITALL) == 4);
        send(fd, four, read(fd, four, 4), 0);
    } else if (starts_with(command, "mark")) {
        set(fd, SOL_SOCKET, SO_RCVLOWAT, 4);
        poll(&(struct pollfd){fd, POLLIN, 0}, 1, -1);
        send(fd, four, recv(fd, four, 4, MSG_DONTWAIT), 0);
    } else if (starts_with(command, "linger")) {
        assert(read(fd, four, 4) == 0);
        poll(&(struct pollfd){0, POLLIN, 0}, 1, 3000);
        dprintf(fd, "%zd more", read(fd, four, 4));
    } else if (starts_with(command, "failin")) {
        note_errors(fd);
    } else {
        const char *reply = starts_with(command, "errors") ? errors : "ok";
        send(fd, reply, strlen(reply), MSG_DONTWAIT);
    }
}

// The client has Ethernet's segments and the smallest receive buffer.
static int connect_to_self(int is_unix) {
    int pair[2];
    if (is_unix)
        return socketpair(AF_UNIX, SOCK_STREAM, 0, pair) == 0 ? pair[0] : -1;
    struct sockaddr_in own = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {0}};
    struct sockaddr *name = (struct sockaddr *)&own;
    int listener = socket(AF_INET, SOCK_STREAM, 0), client = socket(AF_INET, SOCK_STREAM, 0);
    set(client, SOL_SOCKET, SO_RCVBUF, 1);
    set(client, SOL_TCP, TCP_MAXSEG, 1460);
    assert(bind(listener, name, sizeof own) == 0 && listen(listener, 1) == 0);
    assert(getsockname(listener, name, &(socklen_t){sizeof own}) == 0);
    assert(connect(client, name, sizeof own) == 0);
    return accept(listener, NULL, NULL);
}

// Streams to whoever asked for that, until another message comes.
static void serve_datagrams(const char *kind) {
    int fd = socket(AF_INET, SOCK_DGRAM, 0), is_group = starts_with(kind, "group"), streams = 0;
    struct sockaddr_in own = {AF_INET, htons(PORT), {is_group ? inet_addr("239.9.9.9") : 0}, {0}}, from;
    if (starts_with(kind, "device"))
        assert(setsockopt(fd, SOL_SOCKET, SO_BINDTODEVICE, "eth0", 4) == 0);
    assert(bind(fd, (struct sockaddr *)&own, sizeof own) == 0);
    if (is_group) {
        struct ip_mreq membership = {own.sin_addr, {0}};
        assert(setsockopt(fd, SOL_IP, IP_ADD_MEMBERSHIP, &membership, sizeof membership) == 0);
        set(fd, SOL_IP, IP_MULTICAST_LOOP, 0);
    }
    for (char text[64];;) {
        int flags = streams ? MSG_DONTWAIT : 0;
        if (recvfrom(fd, text, 64, flags, (struct sockaddr *)&from, &(socklen_t){sizeof from}) > 0)
            streams = text[0] == 's';
        if (is_group)
            sendto(fd, "alive", 5, 0, (struct sockaddr *)&own, sizeof own);
        int length = starts_with(kind, "udp") ? sprintf(text, streams ? "." : "ok")
                                              : sprintf(text, "ok from %s", inet_ntoa(from.sin_addr));
        assert(sendto(fd, text, length, 0, (struct sockaddr *)&from, sizeof from) == length);
    }
}

int main(int count, char **arguments) {
    const char *kind = arguments[1];
    int is_unix = starts_with(kind, "unix"), is_deferred = starts_with(kind, "deferred"), listener;
    signal(SIGPIPE, SIG_IGN);
    if (count > 2)
        return obey(connect_to_self(is_unix), arguments[2]), 0;
    if (is_unix) {
        struct sockaddr_un name = {AF_UNIX, "habits.sock"};
        listener = socket(AF_UNIX, SOCK_STREAM, 0);
        assert(bind(listener, (struct sockaddr *)&name, sizeof name) == 0 && listen(listener, 8) == 0);
    } else if (is_deferred || starts_with(kind, "tcp")) {
        listener = bind_loopback(SOCK_STREAM);
        set(listener, SOL_TCP, TCP_DEFER_ACCEPT, is_deferred ? 30 : 0);
    } else {
        serve_datagrams(kind);
        return 1;
    }
    for (char command[64];;) {
        int fd = accept(listener, NULL, NULL);
        assert(!is_deferred || recv(fd, command, 1, MSG_PEEK | MSG_DONTWAIT) == 1);
        // The last byte of `failing` is left for `note_errors`.
        for (long length; (length = recv(fd, command, 63, MSG_PEEK)) > 0;) {
            length = read(fd, command, length - (command[1] == 'a' && command[0] == 'f'));
            command[length] = 0;
            obey(fd, command);
        }
        close(fd);
    }
}
