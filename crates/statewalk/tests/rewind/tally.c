/* Adds up the bytes that arrive on a UDP port. `tally PORT PORT` forks, and the child takes the
 * second port. A zero overflows the heap. */
#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

struct entry {
  struct entry *next;
  long value;
};

int main(int argc, char **argv) {
  struct entry *list = calloc(1, sizeof *list);
  int port = atoi(argv[argc > 2 && fork() == 0 ? 2 : 1]), fd = socket(AF_INET, SOCK_DGRAM, 0);
  struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons(port)};
  socklen_t size = sizeof address;
  if (bind(fd, (struct sockaddr *)&address, size)) return 1;
  list->value = port;
  for (unsigned char byte; recvfrom(fd, &byte, 1, 0, (struct sockaddr *)&address, &size) == 1;) {
    struct entry *added = malloc(sizeof *added);
    added[byte == 0] = (struct entry){list, byte};
    long total = 0;
    for (struct entry *entry = list = added; entry; entry = entry->next) total += entry->value;
    sendto(fd, &total, sizeof total, 0, (struct sockaddr *)&address, size);
  }
}
