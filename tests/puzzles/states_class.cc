// Twelve changes of state in order, with no new edge on the way. It is a scoped enum.
// expect: heap-buffer-overflow in handle
// runs: 60000
// needs: states

#include "puzzle.h"

enum class Phase : unsigned char {
    Idle, Greeted, Named, Challenged, Proved, Selected, Locked, Begun, Written, Synced, Prepared,
    Committed, Released
};

class Session {
  public:
    void take(char command) {
        int now = static_cast<int>(phase_);
        enter(static_cast<Phase>((now + 1) * (command == "hnqpslbwyrcx"[now])));
    }
    bool is_released() const { return phase_ == Phase::Released; }

  private:
    void enter(Phase next) { phase_ = next; }
    Phase phase_ = Phase::Idle;
};

static Session session;

extern "C" PLANTED const char *handle(const char *message, size_t) {
    session.take(message[0]);
    if (session.is_released())
        OVERFLOW_THE_HEAP();
    return "ok\n";
}

int main() { serve(handle); }
