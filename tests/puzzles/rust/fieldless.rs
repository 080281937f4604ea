// Twelve changes of state in order, with no new edge on the way. The enum has no fields.

use std::io::{Read, Write};

#[derive(Clone, Copy)]
enum Phase {
    Idle,
    Greeted,
    Named,
    Challenged,
    Proved,
    Selected,
    Locked,
    Begun,
    Written,
    Synced,
    Prepared,
    Committed,
    Released,
}

const PHASES: [Phase; 13] = {
    use Phase::*;
    [
        Idle, Greeted, Named, Challenged, Proved, Selected, Locked, Begun, Written, Synced,
        Prepared, Committed, Released,
    ]
};

struct Session {
    phase: Phase,
}

impl Session {
    #[inline(never)]
    fn handle(&mut self, command: u8) {
        let rank = self.phase as usize;
        self.phase = PHASES[(rank + 1) * usize::from(command == b"hnqpslbwyrcx"[rank])];
        assert!(!matches!(self.phase, Phase::Released));
    }
}

fn main() {
    for mut stream in std::net::TcpListener::bind("127.0.0.1:7777").unwrap().incoming().flatten() {
        let (mut session, mut message) = (Session { phase: Phase::Idle }, [0; 512]);
        while let Ok(1..) = stream.read(&mut message) {
            session.handle(message[0]);
            let _ = stream.write(b"ok\n");
        }
    }
}
