// Twelve changes of state in order, with no new edge on the way. Only an annotation shows it.
// expect: heap-buffer-overflow in handle
// runs: 60000
// needs: states

#include <statewalk.h>

#include "puzzle.h"

PLANTED static const char *handle(const char *message, size_t length) {
    (void)length;
    static unsigned char memory[1];
    memory[0] = (unsigned char)((memory[0] + 1) * (message[0] == "hnqpslbwyrcx"[memory[0]]));
    IJON_MAX(memory[0]);
    if (memory[0] == 12)
        OVERFLOW_THE_HEAP();
    return "ok\n";
}

int main(void) { serve(handle); }
