// Commits the error that its argument names. A "// bug: NAME" comment marks the line to blame.
#include <assert.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define APART __attribute__((noinline))

static char *volatile block;
static volatile int eight = 8;
static char table[8];

static inline __attribute__((always_inline)) void poke(int index) {
    block[index] = 1; // bug: inlined
}

APART static void two_bugs(int which) {
    if (which == 1)
        block[eight] = 1; // bug: first
    eight = 8;
    if (which == 2)
        eight = block[eight + 1]; // bug: second
}

APART static void detour(void) {
    two_bugs(1);
    eight = 8;
}

APART static int pong(int depth);
APART static int ping(int depth) { return depth < 0 ? 0 : pong(depth + 1) + eight; }
APART static int pong(int depth) { return depth < 0 ? 0 : ping(depth + 1) + eight; }

APART static void die(void) { abort(); }

int main(int count, char **words) {
    const char *name = count > 1 ? words[1] : "";
    char local[8] = "";
    char *volatile stack = local, *volatile global = table;
    block = malloc(8);
#define ON(text) if (!strcmp(name, text))
    ON("first") two_bugs(1);
    ON("detour") detour();
    ON("second") two_bugs(2);
    ON("inlined") poke(eight);
    ON("ping") ping(0);
    ON("pong") pong(0);
    ON("copy") strcpy(block, "longer than eight"); // bug: copy
    ON("format") sprintf(block, "%d and more", eight); // bug: format
    ON("stack") stack[eight] = 1; // bug: stack
    ON("global") global[eight] = 2; // bug: global
    ON("freed") free(block), eight = block[0]; // bug: freed
    ON("twice") free(block), free(block); // bug: twice
    ON("inside") free(block + 1); // bug: inside
    ON("null") block = NULL, *block = 3; // bug: null
    ON("huge") block = malloc((size_t)eight << 50); // bug: huge
    ON("assert") assert(eight == 9); // bug: assert
    ON("die") die(); // bug: die
    ON("die again") die();
    ON("signed") eight = eight + INT_MAX; // bug: signed
    ON("unset") if (block[1]) puts("set"); // bug: unset
    return 0;
}
