// Asks C++ for more memory than there is, and catches the exception unless it is told not to.
#include "puzzle.h"

#include <new>
#include <string>
#include <vector>

static volatile size_t too_much = 900UL << 30;
char *volatile array;

template <typename Action> static int is_refused(Action action) {
    try {
        action();
    } catch (const std::bad_alloc &) {
        return 1;
    }
    return 0;
}

PLANTED static const char *handle(const char *message, size_t) {
    static char reply[40];
    static std::vector<int> numbers;
    static std::string text;
    if (starts_with(message, "unchecked"))
        array = new char[too_much];
    int refused = is_refused([] { array = new char[too_much]; }) +
                  is_refused([] { numbers.resize(too_much); }) +
                  is_refused([] { text.reserve(too_much); }) +
                  is_refused([] { text.resize(too_much); }) +
                  is_refused([] { text.append(too_much, 'x'); }) +
                  is_refused([] { text = std::string(too_much, 'x'); });
    text.assign(40, 'x');
    sprintf(reply, "%d refused, %zu kept\n", refused, text.size());
    return reply;
}

int main() { serve(handle); }
