// Each way to assign a state in C++.

#include <atomic>
#include <cstdio>

namespace net {
enum class Phase : unsigned char { Idle, Open, Closed };
constexpr int First = 1, Second = 2, Third = 3;

struct Convertible {
    operator Phase() const { return Phase::Closed; }
};

struct Session {
    Phase phase = Phase::Idle;
    Phase packed : 2;
    int step = 0;
    bool authenticated = false;
    std::atomic<Phase> shared;
    static Phase last;

    constexpr Session() : packed(), shared() {}
    constexpr void open() { phase = Phase::Open; }
    void go(int next) noexcept;
};

Phase Session::last;
void Session::go(int next) noexcept { this->step = next; }

template <class State> struct Machine {
    State state;
    Phase phase;
    void set(State next) { state = next, phase = Phase::Open; }
    void clear() { state = 0; }
};

constexpr Phase opened() {
    Session session;
    session.open();
    return session.phase;
}
static_assert(opened() == Phase::Open, "still a constant expression");
} // namespace net

int main() {
    using namespace net;
    Session session;
    session.open();
    session.go(First), session.go(Second), session.go(Third);
    [&] { session.packed = Phase::Closed; }();
    (session.authenticated = false) = true;
    session.authenticated = session.step;
    session.shared = Phase::Open;
    Session::last = Phase::Closed;
    session.phase = {};
    session.phase = Convertible();
    Machine<Phase> machine;
    machine.set(Phase::Closed);
    Machine<const char *> pointer;
    pointer.set("text");
    pointer.clear();
    std::printf("%d %d\n", (int)session.phase, noexcept(session.step = 1));
    std::printf("%c %s %s", '"', "R\"(", R"x(
# 1 "is no line marker" )"
#pragma message
)x");
    return !session.authenticated;
}
