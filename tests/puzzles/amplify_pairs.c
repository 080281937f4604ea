// Compares each option of a request with every other one, however many there are.
// expect: amplification in count_twins
// runs: 5000
// seed: send "\x90\x00\x06\x81\x01\x82\x02\x83\x03"
// needs: amplification
// options: --amplification-limit 200ms
// natively: needs statewalk

#include "puzzle.h"

PLANTED static uint32_t count_twins(const uint8_t *options, size_t length) {
    uint32_t twins = 0;
    for (size_t one = 0; one + 1 < length; one += 2)
        for (size_t other = 0; other < one; other += 2)
            twins += options[one] == options[other];
    return twins;
}

int main(void) {
    static uint8_t header[3], options[1 << 16];
    for (int listener = bind_loopback(SOCK_STREAM), connection;; close(connection)) {
        connection = accept(listener, NULL, NULL);
        while (recv(connection, header, 3, MSG_WAITALL) == 3 && header[0] == 0x90) {
            size_t length = (size_t)(header[1] << 8 | header[2]);
            if (length == 0 || recv(connection, options, length, MSG_WAITALL) != (ssize_t)length)
                break;
            uint32_t twins = count_twins(options, length);
            send(connection, &twins, sizeof twins, MSG_NOSIGNAL);
        }
    }
}
