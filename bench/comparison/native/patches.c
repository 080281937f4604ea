// What an expert would patch in a server for a fuzzer that runs it on the real kernel.

#define _GNU_SOURCE
#include <fcntl.h>
#include <netinet/in.h>
#include <sanitizer/common_interface_defs.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>

// A user namespace has one user, so changes of identity are only remembered.
static unsigned users[2], groups[2];

static int become(unsigned *ids, unsigned real, unsigned effective) {
    if (real != -1u) ids[0] = real;
    if (effective != -1u) ids[1] = effective;
    return 0;
}

uid_t getuid(void) { return users[0]; }
uid_t geteuid(void) { return users[1]; }
gid_t getgid(void) { return groups[0]; }
gid_t getegid(void) { return groups[1]; }
int setuid(uid_t id) { return become(users, id, id); }
int setgid(gid_t id) { return become(groups, id, id); }
int seteuid(uid_t id) { return become(users, -1u, id); }
int setegid(gid_t id) { return become(groups, -1u, id); }
int setreuid(uid_t real, uid_t effective) { return become(users, real, effective); }
int setregid(gid_t real, gid_t effective) { return become(groups, real, effective); }
int setgroups(size_t count, const gid_t *list) { return (void)count, (void)list, 0; }
int initgroups(const char *user, gid_t group) { return (void)user, (void)group, 0; }

// A daemon closes all that it inherits, and AFL++ and honggfuzz talk through these.
int close(int fd) {
    bool is_fuzzers = fd == 198 || fd == 199 || (fd > 1010 && fd < 1024);
    return is_fuzzers ? 0 : (int)syscall(SYS_close, fd);
}

void closefrom(int lowest) { (void)lowest; }

// ASan opens its log when it has a report, which is too late after a change of root.
int chroot(const char *folder) {
    const char *log = getenv("BENCH_REPORT");
    long fd = log ? open(log, O_WRONLY | O_CREAT | O_APPEND, 0644) : -1;
    if (fd >= 0) __sanitizer_set_report_fd((void *)fd);
    return (int)syscall(SYS_chroot, folder);
}

// Nobody comes to any port but the fuzzer's, such as that of a passive FTP transfer.
int listen(int fd, int backlog) {
    struct sockaddr_in address = {0};
    socklen_t size = sizeof address;
    const char *port = getenv("HFND_TCP_PORT");
    getsockname(fd, (struct sockaddr *)&address, &size);
    if (port && ntohs(address.sin_port) != atoi(port))
        setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){0, 1}, sizeof(struct timeval));
    return (int)syscall(SYS_listen, fd, backlog);
}
