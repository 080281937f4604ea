// A message of one role, in a session of the other. Both that and the other's login are too long
// to be pieced together.
// expect: segv in handle
// runs: 500
// options: --block-variable is_in
// needs: transplants
// seed: send "\x91\x92gUzEjfebzJsZWdoHIxrXlgqnbPZqZrmktsOUxfMvQyGplpErfJtasK"; send "look"
// seed: send "keeper"; send "\x92\x91ABMsBCkotqZcfcDOrHIPESvjRmeAmOOCrlwBVLuOJmugdTorWLNphvdffxkVZQtqMnMcLRkBOzZUGxICGrcbxDuyBHkJlpobluliGGxGRJlCYAVHWxYLwx"

#include "puzzle.h"

static int is_in;
static volatile int *archive, archive_of_keeper;

PLANTED static const char *handle(const char *message, size_t length) {
    uint32_t hash = hash_of(message, length);
    if (!is_in) {
        is_in = hash == 0xa72f3330 || hash == 0x59a6e9bf;
        archive = hash == 0x59a6e9bf ? &archive_of_keeper : NULL;
        return is_in ? "welcome\n" : "who?\n";
    }
    if (hash == 0x77f66c2f) {
        *archive = 0;
        return "erased\n";
    }
    return hash == 0xe6ef5696 ? "shelves\n" : "what?\n";
}

int main(void) { converse(accept(bind_loopback(SOCK_STREAM), NULL, NULL), handle); }
