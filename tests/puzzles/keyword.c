// A word from a table, which matches only at its exact length.
// expect: heap-buffer-overflow in reconfigure
// runs: 50000

#include "puzzle.h"

static const char *greet(void) { return "hello\n"; }

PLANTED static const char *reconfigure(void) {
    OVERFLOW_THE_HEAP();
    return "done\n";
}

static const struct {
    const char *keyword;
    const char *(*run)(void);
} commands[] = {{"HI", greet}, {"HELLO", greet}, {"RECONFIGURE-EVERYTHING", reconfigure}};

static const char *handle(const char *message, size_t length) {
    char word[MESSAGE_CAPACITY + 1];
    memcpy(word, message, length + 1);
    word[strcspn(word, " \r\n")] = 0;
    for (size_t i = 0; i < sizeof commands / sizeof *commands; i++)
        if (strcmp(word, commands[i].keyword) == 0)
            return commands[i].run();
    return "unknown\n";
}

int main(void) { serve(handle); }
