// Twelve changes of state in order, with no new edge on the way. The enum has fields.

use std::io::{Read, Write};

#[derive(Clone, Copy)]
enum Phase {
    Idle,
    Greeted,
    Named(u32),
    Challenged,
    Proved,
    Selected,
    Locked { row: u16, is_shared: bool },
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
        Idle,
        Greeted,
        Named(7),
        Challenged,
        Proved,
        Selected,
        Locked { row: 1, is_shared: false },
        Begun,
        Written,
        Synced,
        Prepared,
        Committed,
        Released,
    ]
};

struct Session {
    phase: Phase,
}

impl Session {
    fn rank(&self) -> usize {
        match self.phase {
            Phase::Idle => 0,
            Phase::Greeted => 1,
            Phase::Named(_) => 2,
            Phase::Challenged => 3,
            Phase::Proved => 4,
            Phase::Selected => 5,
            Phase::Locked { .. } => 6,
            Phase::Begun => 7,
            Phase::Written => 8,
            Phase::Synced => 9,
            Phase::Prepared => 10,
            Phase::Committed => 11,
            Phase::Released => 12,
        }
    }

    #[inline(never)]
    fn handle(&mut self, command: u8) {
        let rank = self.rank();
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
