// Functions that share their lines, of which only some run. No seed starts with X.
#include "puzzle.h"
#include <functional>
#include <memory>

#define KEEP __attribute__((noinline))
volatile int total;

KEEP void pick(int n) { total += n; } KEEP void pick(const char *text) { total -= *text; }

KEEP void unused(int n) {
    total *= n;
    total ^= 5; } KEEP void used(int n) { total |= n;
    total += 2;
}

template <class T, class U> KEEP T scale(T value, U factor) {
    if constexpr (sizeof(T) > 4)
        total = total / 3;
    return value * factor + total;
}

struct Shape {
    virtual ~Shape() { total = total + 1; }
};
struct Circle : virtual Shape { ~Circle() override { total = total + 2; } };
struct Square : virtual Shape {
    ~Square() override {
        total = total + 3;
    }
};

#define ACCESSORS(name) KEEP int get_##name() { return total; } KEEP void set_##name() { total = 1; }
ACCESSORS(size)

static const char *handle(const char *message, size_t length) {
    std::function<void()> called = [&] { total = total + length; };
    std::function<void()> idle = [&] { total = total - length; };
    std::function<void()> longer = [&] {
        total = total * 7;
        set_size();
    };
    std::function<void()> outer = [&] {
        std::function<void()> inner = [&] { total = total % 11; };
        inner();
    };
    std::unique_ptr<Shape> shape(new Circle);
    called();
    pick(*message);
    used(get_size());
    total = scale<int, char>(*message, 3);
    if (*message == 'X') {
        idle(), longer(), outer();
        shape.reset(new Square);
        pick(message);
        unused(*message);
        total = scale<double, int>(*message, 2);
    }
    return "ok\n";
}

int main() { serve(handle); }
