// A value in a query that cannot be written without escapes. The seed has none.
// expect: heap-buffer-overflow in look_up
// runs: 1000
// needs: encodings
// seed: send "GET /find?q=apples&page=1 HTTP/1.0\r\n"

#include "puzzle.h"

PLANTED static const char *look_up(const char *words) {
    if (strcmp(words, "salt & pepper & 100% rye") == 0)
        OVERFLOW_THE_HEAP();
    return "nothing found\n";
}

static const char *handle(const char *message, size_t length) {
    (void)length;
    char words[MESSAGE_CAPACITY] = "", *next = words;
    if (!starts_with(message, "GET /find?q="))
        return "not found\n";
    for (const char *at = message + 12, *end = at + strcspn(at, " &"); at < end; at++) {
        if (*at != '%')
            *next++ = *at;
        else if (strspn(at + 1, "0123456789abcdefABCDEF") < 2)
            return "bad escape\n";
        else
            *next++ = (char)strtol((char[]){at[1], at[2], 0}, NULL, 16), at += 2;
    }
    return look_up(words);
}

int main(void) { serve(handle); }
