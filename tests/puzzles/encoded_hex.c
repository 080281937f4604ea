// A number in small hex digits, and then a longer word in capital ones, behind its length.
// expect: heap-buffer-overflow in execute
// runs: 8000
// needs: encodings
// seed: send "01020304 8\r\n70696E67\r\n"

#include "puzzle.h"

static int decode(const char *text, size_t digits, const char *alphabet, void *plain) {
    if (digits == 0 || strspn(text, alphabet) != digits || digits % 2 != 0)
        return 0;
    for (size_t i = 0; i < digits; i++)
        ((uint8_t *)plain)[i / 2] |= (strchr(alphabet, text[i]) - alphabet) << (i % 2 ? 0 : 4);
    return 1;
}

PLANTED static const char *execute(const char *command) {
    if (strcmp(command, "format-disk") == 0)
        OVERFLOW_THE_HEAP();
    return "unknown\n";
}

static const char *handle(const char *message, size_t length) {
    (void)length;
    char command[MESSAGE_CAPACITY] = "", *rest;
    uint32_t device = 0;
    if (!decode(message, 8, "0123456789abcdef", &device))
        return "bad device\n";
    size_t digits = strtoul(message + 8, &rest, 10);
    if (!starts_with(rest, "\r\n") || !decode(rest + 2, digits, "0123456789ABCDEF", command))
        return "bad command\n";
    return ntohl(device) == 0xfacade99 ? execute(command) : "no such device\n";
}

int main(void) { serve(handle); }
