// A device on Modbus TCP with 100 of each kind of value. Its registers start at address 1000.

#include <modbus.h>
#include <stdio.h>

int main(void) {
    modbus_t *link = modbus_new_tcp("127.0.0.1", 1502);
    modbus_mapping_t *values = modbus_mapping_new_start_address(0, 100, 0, 100, 1000, 100, 1000, 100);
    int listener = link && values ? modbus_tcp_listen(link, 16) : -1;
    if (listener < 0) {
        perror("modbus-server");
        return 1;
    }
    // The library sleeps for this long after a bad request, which would only slow a rival down.
    modbus_set_response_timeout(link, 0, 1);
    while (modbus_tcp_accept(link, &listener) >= 0) {
        uint8_t request[MODBUS_TCP_MAX_ADU_LENGTH];
        int length;
        while ((length = modbus_receive(link, request)) >= 0)
            if (length > 0) modbus_reply(link, request, length, values);
        modbus_close(link);
    }
    return 1;
}
