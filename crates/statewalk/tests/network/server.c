/* Answers each message, over TCP or UDP, with the sender's address and the message itself. */
#include <netdb.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

static void watch(int epoll, int fd) {
  epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &(struct epoll_event){EPOLLIN | EPOLLET, {.fd = fd}});
}

static void answer(int fd, int type) {
  struct sockaddr_storage storage;
  struct sockaddr *from = (struct sockaddr *)&storage;
  socklen_t size = sizeof storage;
  char message[64] = "", host[64], port[8], reply[200];
  long length = recvfrom(fd, message, sizeof message - 1, 0, from, &size);
  if (type == SOCK_STREAM) {
    if (length <= 0 || strcmp(message, "quit") == 0) {
      close(fd);
      return;
    }
    size = sizeof storage;
    getpeername(fd, from, &size);
  }
  getnameinfo(from, size, host, sizeof host, port, sizeof port, NI_NUMERICHOST | NI_NUMERICSERV);
  sendto(fd, reply, sprintf(reply, "%s %s %s;", host, port, message), 0, from, size);
}

int main(int count, char **arguments) {
  if (count != 3) return 2;
  int type = strcmp(arguments[1], "tcp") == 0 ? SOCK_STREAM : SOCK_DGRAM;
  int family = strchr(arguments[2], ':') ? AF_INET6 : AF_INET;
  struct addrinfo *own, hints = {.ai_flags = AI_ADDRCONFIG | AI_NUMERICHOST, .ai_family = family, .ai_socktype = type};
  if (getaddrinfo(arguments[2], "0", &hints, &own) != 0) return 3;
  int server = socket(family, type, 0), epoll = epoll_create1(0);
  if (bind(server, own->ai_addr, own->ai_addrlen) != 0) return 4;
  if (type == SOCK_STREAM) listen(server, 1);
  watch(epoll, server);
  for (struct epoll_event event; epoll_wait(epoll, &event, 1, -1) == 1;) {
    if (type == SOCK_STREAM && event.data.fd == server) watch(epoll, accept(server, NULL, NULL));
    else answer(event.data.fd, type);
  }
}
