// A name that is too long, inside four lengths of three kinds that must all be right.
// expect: stack-buffer-overflow in rename_to
// runs: 10000
// needs: fields
// seed: send "\x07\x0f\x01\x00\x0c\x02\x09\x00\x03\x05annie\x90\x91"

#include "puzzle.h"

PLANTED static const char *rename_to(const uint8_t *name, size_t size) {
    volatile uint8_t copy[40];
    for (size_t i = 0; i < size; i++)
        copy[i] = name[i];
    return copy[0] ? "renamed\n" : "erased\n";
}

static const char *handle(const char *message, size_t length) {
    const uint8_t *bytes = (const uint8_t *)message;
    if (length < 13)
        return "short\n";
    size_t wrong = (bytes[1] ^ (length - 2)) | ((size_t)(bytes[3] << 8 | bytes[4]) ^ (length - 5));
    wrong |= ((size_t)(bytes[7] << 8 | bytes[6]) ^ (length - 8)) | (bytes[9] ^ (length - 12));
    return wrong ? "malformed\n" : rename_to(bytes + 10, bytes[9]);
}

int main(void) { serve(handle); }
