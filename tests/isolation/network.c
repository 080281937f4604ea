/* Tries to reach a TCP port, a UDP port and a Unix socket on which the test itself listens. */
#include "../conformance/show.h"
#include <arpa/inet.h>
#include <sys/un.h>

static struct sockaddr_in loopback(const char *port) {
  return (struct sockaddr_in){AF_INET, htons(atoi(port)), {htonl(INADDR_LOOPBACK)}, {0}};
}

int main(int count, char **arguments) {
  if (count != 3) return 2;
  struct sockaddr_in tcp = loopback(arguments[1]), udp = loopback(arguments[2]);
  struct sockaddr_un local = {AF_UNIX, "socket"};
  int stream = socket(AF_INET, SOCK_STREAM, 0), datagrams = socket(AF_INET, SOCK_DGRAM, 0);
  int unix_stream = socket(AF_UNIX, SOCK_STREAM, 0);
  show_result("tcp", connect(stream, (void *)&tcp, sizeof tcp), 1);
  show_result("udp", sendto(datagrams, "hello", 5, 0, (void *)&udp, sizeof udp), 1);
  show_result("unix", connect(unix_stream, (void *)&local, sizeof local), 1);
}
