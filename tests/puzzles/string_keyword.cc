// expect: abort in handle
// runs: 5000
//
// A keyword that the C++ library compares, with the lengths compared apart from the bytes.

#include <string>

#include "puzzle.h"

extern "C" PLANTED const char *handle(const char *message, size_t length) {
    if (std::string(message, length) == "SHUT DOWN EVERYTHING NOW")
        abort();
    return "no\n";
}

int main() { serve(handle); }
