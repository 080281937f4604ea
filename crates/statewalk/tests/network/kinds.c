// usage: server KIND. It answers each message with who sent it, and "BOOM" makes it crash.
#define _GNU_SOURCE
#include "puzzle.h"

#include <fcntl.h>
#include <linux/sctp.h>
#include <sys/un.h>

static const char *kind;

static int is(const char *name) { return strcmp(kind, name) == 0; }

static int must(int result, const char *call) {
    if (result < 0) {
        perror(call);
        exit(1);
    }
    return result;
}

static struct sockaddr_in at(const char *host, int port) {
    return (struct sockaddr_in){AF_INET, htons(port), {inet_addr(host)}, {0}};
}

static int bound(int type, int protocol, int port) {
    struct sockaddr_in address = at("0.0.0.0", port);
    int on = 1, fd = must(socket(AF_INET, type, protocol), "socket");
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    must(bind(fd, (struct sockaddr *)&address, sizeof address), "bind");
    return fd;
}

static int bound_unix(int type) {
    struct sockaddr_un address = {AF_UNIX, "server.socket"};
    int fd = socket(AF_UNIX, type, 0);
    unlink(address.sun_path);
    must(bind(fd, (struct sockaddr *)&address, sizeof address), "bind");
    return fd;
}

PLANTED static void inspect(const char *message) {
    if (starts_with(message, "BOOM"))
        OVERFLOW_THE_HEAP();
}

// Takes one message, and answers in two parts. Gives 0 at the end of a connection.
static int answer(int fd, int is_connected) {
    char message[8 + 1] = "", reply[64];
    union { struct sockaddr_in inet; struct sockaddr_storage room; } sender = {0};
    union { struct cmsghdr header; char room[64]; } control;
    struct iovec part = {message, sizeof message - 1};
    struct msghdr header = {&sender, sizeof sender, &part, 1, &control, sizeof control, 0};
    if (recvmsg(fd, &header, 0) <= 0)
        return 0;
    inspect(message);
    if (sender.inet.sin_family == AF_INET)
        sprintf(reply, "%s:%d", inet_ntoa(sender.inet.sin_addr), ntohs(sender.inet.sin_port));
    else
        strcpy(reply, "local");
    strcat(reply, header.msg_flags & MSG_EOR ? " whole" : "");
    if (is("dhcp"))
        sender.inet = at("255.255.255.255", PORT + 1);
    // This one names the association, and no address.
    if (is_connected || is("sctp-many"))
        header.msg_name = NULL, header.msg_namelen = 0;
    for (int i = 0; i < 2; i++) {
        part = i ? (struct iovec){reply, strlen(reply)} : (struct iovec){message, strlen(message)};
        sendmsg(fd, &header, MSG_NOSIGNAL);
    }
    return 1;
}

static void accept_all(int listener) {
    for (must(listen(listener, 4), "listen");;) {
        int fd = accept(listener, NULL, NULL);
        while (answer(fd, 1)) {}
        close(fd);
    }
}

static void transfer(int fd) {
    char message[8 + 1] = "";
    struct sockaddr_in client;
    socklen_t size = sizeof client;
    recvfrom(fd, message, 8, 0, (struct sockaddr *)&client, &size);
    int own = socket(AF_INET, SOCK_DGRAM, 0);
    must(connect(own, (struct sockaddr *)&client, size), "connect");
    for (send(own, "block", 5, 0); answer(own, 1);) {}
}

static void forward(int fd) {
    struct sockaddr_in address = at("127.0.0.1", PORT + 1);
    struct timeval patience = {1, 0};
    for (char request[8]; read(fd, request, sizeof request) >= 0;) {
        int backend = socket(AF_INET, SOCK_DGRAM, 0);
        setsockopt(backend, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
        sendto(backend, "ask", 3, 0, (struct sockaddr *)&address, sizeof address);
        answer(backend, 0);
        close(backend);
    }
}

static void ask_backend(int fd) {
    struct sockaddr_un address = {AF_UNIX, "run/backend"};
    for (char request[8]; read(fd, request, sizeof request) >= 0;) {
        int backend = socket(AF_UNIX, SOCK_STREAM, 0);
        if (connect(backend, (struct sockaddr *)&address, sizeof address) == 0)
            answer(backend, 1);
        close(backend);
    }
}

int main(int count, char **words) {
    kind = count > 1 ? words[1] : "";
    int on = 1, fd = -1;
    if (is("seqpacket")) {
        accept_all(bound_unix(SOCK_SEQPACKET));
    } else if (is("sctp")) {
        accept_all(bound(SOCK_STREAM, IPPROTO_SCTP, PORT));
    } else if (is("sctp-many")) {
        struct sctp_event_subscribe events = {.sctp_data_io_event = 1};
        must(listen(fd = bound(SOCK_SEQPACKET, IPPROTO_SCTP, PORT), 4), "listen");
        must(setsockopt(fd, IPPROTO_SCTP, SCTP_EVENTS, &events, sizeof events), "setsockopt");
        // The port is free on the other transports.
        bound(SOCK_DGRAM, 0, PORT);
    } else if (is("unix-datagram")) {
        fd = bound_unix(SOCK_DGRAM);
    } else if (is("udp")) {
        fd = bound(SOCK_DGRAM, 0, PORT);
    } else if (is("tftp")) {
        transfer(bound(SOCK_DGRAM, 0, PORT));
    } else if (is("fastcgi")) {
        ask_backend(bound(SOCK_DGRAM, 0, PORT));
    } else if (is("forwarder")) {
        forward(bound(SOCK_DGRAM, 0, PORT));
    } else if (is("renamed")) {
        must(listen(bound(SOCK_STREAM, 0, PORT), 4), "listen");
        fd = bound_unix(SOCK_STREAM);
        must(rename("server.socket", "final.socket"), "rename");
        accept_all(fd);
    } else if (is("dhcp")) {
        fd = bound(SOCK_DGRAM, 0, PORT);
        must(setsockopt(fd, SOL_SOCKET, SO_BROADCAST, &on, sizeof on), "broadcast");
        must(setsockopt(fd, SOL_SOCKET, SO_BINDTODEVICE, "eth0", 4), "device");
    } else if (is("group")) {
        struct ip_mreq request = {{inet_addr("239.1.2.3")}, {INADDR_ANY}};
        fd = bound(SOCK_DGRAM, 0, PORT);
        must(setsockopt(fd, IPPROTO_IP, IP_ADD_MEMBERSHIP, &request, sizeof request), "join");
    } else if (is("database")) {
        struct sockaddr_in database = at("127.0.0.1", PORT + 1);
        must(connect(socket(AF_INET, SOCK_STREAM, 0), (struct sockaddr *)&database, sizeof database), "database");
        accept_all(bound(SOCK_STREAM, 0, PORT));
    } else if (is("client")) {
        struct sockaddr_in server = at("127.0.0.1", PORT);
        bound_unix(SOCK_DGRAM);
        while (connect(fd = socket(AF_INET, SOCK_STREAM, 0), (struct sockaddr *)&server, sizeof server) != 0)
            close(fd), sleep(10);
        return !answer(fd, 1);
    } else if (is("pair")) {
        int ends[2];
        struct sockaddr_un name = {AF_UNIX, "pair.socket"};
        socketpair(AF_UNIX, SOCK_DGRAM, 0, ends);
        must(bind(fd = ends[0], (struct sockaddr *)&name, sizeof name), "bind");
    } else if (is("packet")) {
        fd = must(socket(AF_PACKET, SOCK_RAW, 0), "socket");
    } else if (is("serial")) {
        fd = must(open("/dev/ttyS0", O_RDWR), "open");
    } else if (is("terminal")) {
        return (int)read(posix_openpt(O_RDWR), &on, 1);
    }
    while (fd >= 0)
        answer(fd, 0);
}
