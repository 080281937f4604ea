// A name in base64 as in SMTP's AUTH PLAIN, and then a ticket in URL-safe base64 without padding.
// expect: heap-buffer-overflow in redeem
// runs: 10000
// needs: encodings
// seed: send "AUTH PLAIN AGFubmEAc2VjcmV0\r\n"; send "GET /t/aWQ6Z3Vlc3Q\r\n"

#include "puzzle.h"

#define LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"

static int is_postmaster;

// Returns the number of digits. `plain` must be full of zeros.
static size_t decode(const char *text, const char *alphabet, char *plain) {
    size_t digits = strspn(text, alphabet);
    unsigned bits = 0;
    for (size_t i = 0; i < digits; i++) {
        bits = bits << 6 | (unsigned)(strchr(alphabet, text[i]) - alphabet);
        if (i % 4 != 0)
            *plain++ = (char)(bits >> (6 - 2 * (i % 4)));
    }
    return digits;
}

PLANTED static const char *redeem(const char *ticket) {
    if (strcmp(ticket + 3, "what???now") == 0 && is_postmaster)
        OVERFLOW_THE_HEAP();
    return "no such ticket\n";
}

static const char *handle(const char *message, size_t length) {
    (void)length;
    char plain[MESSAGE_CAPACITY] = "";
    if (starts_with(message, "AUTH PLAIN ")) {
        size_t digits = decode(message + 11, LETTERS "+/", plain);
        if ((digits + strspn(message + 11 + digits, "=")) % 4 != 0)
            return "bad padding\n";
        if (strcmp(plain + 1, "postmaster") != 0)
            return "welcome\n";
        puts("the postmaster is here");
        is_postmaster = 1;
        return "at your service\n";
    }
    if (!starts_with(message, "GET /t/") || !is_postmaster)
        return "refused\n";
    return message[7 + decode(message + 7, LETTERS "-_", plain)] == '\r' ? redeem(plain) : "bad\n";
}

int main(void) { serve(handle); }
