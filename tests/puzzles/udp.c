// A datagram whose length field is trusted.
// expect: stack-buffer-overflow in checksum
// runs: 50000

#include "puzzle.h"

PLANTED static uint8_t checksum(const uint8_t *datagram) {
    volatile uint8_t field[16];
    uint8_t sum = 0;
    for (size_t i = 0; i < datagram[4]; i++)
        field[i] = datagram[5 + i];
    for (size_t i = 0; i < datagram[4]; i++)
        sum += field[i];
    return sum;
}

int main(void) {
    int fd = bind_loopback(SOCK_DGRAM);
    for (;;) {
        uint8_t datagram[MESSAGE_CAPACITY] = {0};
        struct sockaddr_in sender;
        socklen_t size = sizeof sender;
        ssize_t length = recvfrom(fd, datagram, sizeof datagram, 0, (struct sockaddr *)&sender, &size);
        uint8_t reply = length >= 5 && memcmp(datagram, "SUM1", 4) == 0 ? checksum(datagram) : 0;
        sendto(fd, &reply, 1, 0, (struct sockaddr *)&sender, size);
    }
}
