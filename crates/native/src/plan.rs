//! What to do to a real target, and what to expect of it: the emulated run, with its choices made.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap};
use std::net::IpAddr;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use statewalk_conversation::Connection;
use statewalk_model::{Role, Variant, is_group};
use statewalk_runner::{Action, LoggedAction, Place, Round, Startup};

/// After `together`, the target does not run for this last part of a `wait`, as under statewalk.
const HELD_WAIT: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Input {
    Sockets,
    Inetd,
    Flights,
    Function,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Move {
    pub action: Action,
    /// The round of a `repeat` that it is a part of. Its message then has that round's counter.
    pub round: Option<Round>,
    /// Where the target dials in response, so that must be listened on first.
    pub dials: Vec<Place>,
    /// Whether a datagram goes to the port from which its connection was last answered.
    pub follows: bool,
    /// Whether it does not run afterwards, so that this move reaches it with the next.
    pub is_held: bool,
    /// How many bytes of its response can be read.
    pub reply: usize,
    /// How long it sleeps before it is back for input.
    pub sleep: Duration,
    /// How much of that comes after the reply.
    pub sleep_after_reply: Duration,
    /// Whether it does come back. If not, the emulated run gave up on it after that sleep.
    pub comes_back: bool,
    /// Whether a timer that sends a signal runs meanwhile.
    pub has_alarm: bool,
    /// Whether it then polls, and so never blocks.
    pub polls: bool,
}

impl Move {
    /// `message`, which is that of its action, as it is sent.
    pub fn filled_in<'a>(&self, message: &'a [u8]) -> Cow<'a, [u8]> {
        self.round.as_ref().map_or(message.into(), |it| it.counter.fill_in(message, it.number))
    }
}

/// What a native replay does, and what it waits for after each action.
#[derive(Clone, Serialize, Deserialize)]
pub struct Plan {
    pub(crate) input: Input,
    /// The socket of a server.
    pub(crate) served: Option<Place>,
    pub(crate) moves: Vec<Move>,
    pub(crate) variant: Variant,
}

impl Plan {
    /// The plan that repeats the emulated run of which `actions` tell.
    pub fn new(startup: &Startup, actions: Vec<LoggedAction>) -> Self {
        let mut moves: Vec<Move> = Vec::new();
        let (mut last_step, mut is_next_following) = (None, false);
        for logged in actions {
            let follows =
                std::mem::replace(&mut is_next_following, logged.action == Action::Follow);
            if is_next_following {
                continue;
            }
            let is_same_step = std::mem::replace(&mut last_step, logged.step) == logged.step;
            let mut action = logged.action;
            match action {
                Action::Accept { ref at, .. } => {
                    let mut earlier = moves.iter_mut();
                    let cause = earlier.rfind(|made| {
                        !made.is_held
                            && !matches!(
                                made.action,
                                Action::Accept { .. } | Action::Create(_) | Action::Detach { .. }
                            )
                    });
                    cause.into_iter().for_each(|cause| cause.dials.push(at.clone()));
                }
                Action::Send { connection, bytes } if logged.fills => match moves.last_mut() {
                    Some(Move { action: Action::Fill { times, .. }, .. }) if is_same_step => {
                        *times += 1;
                        continue;
                    }
                    _ => action = Action::Fill { connection, bytes, times: 1 },
                },
                _ => {}
            }
            // A dial is the target's own doing, and a harness takes one buffer at a time.
            let can_be_held = !matches!(
                action,
                Action::Accept { .. }
                    | Action::Release(_)
                    | Action::Refer { .. }
                    | Action::Create(_)
            );
            let made = Move {
                action,
                round: logged.round,
                dials: Vec::new(),
                follows,
                is_held: logged.is_held && can_be_held,
                reply: logged.reply,
                sleep: Duration::from_nanos(logged.slept),
                sleep_after_reply: Duration::from_nanos(logged.slept_after_reply),
                comes_back: logged.came_back,
                has_alarm: logged.has_alarm,
                polls: logged.polls,
            };
            match made.action {
                Action::Wait(time) if made.is_held && time > HELD_WAIT => {
                    let held = Move { action: Action::Wait(HELD_WAIT), reply: 0, ..made.clone() };
                    let action = Action::Wait(time - HELD_WAIT);
                    moves.extend([Move { action, is_held: false, ..made }, held]);
                }
                _ => moves.push(made),
            }
        }
        defer_stalled_replies(&mut moves);
        let input = match startup.role {
            Role::Inetd => Input::Inetd,
            Role::Harness => Input::Flights,
            Role::Function => Input::Function,
            Role::Server(_) | Role::Client(_) => Input::Sockets,
        };
        Self { input, served: startup.served.clone(), moves, variant: Variant::default() }
    }

    /// The same, for a target that is started with `variant`.
    #[must_use]
    pub fn with_variant(self, variant: Option<&Variant>) -> Self {
        Self { variant: variant.cloned().unwrap_or_default(), ..self }
    }

    /// Whether a client with this number stops reading at some time.
    pub(crate) fn stalls(&self, wanted: Connection) -> bool {
        let is_stall = |made: &Move| matches!(made.action, Action::Stall { connection, .. } if connection == wanted);
        self.moves.iter().any(is_stall)
    }

    /// The addresses of the clients that come through `eth0`, each once.
    pub(crate) fn remote_hosts(&self) -> Vec<IpAddr> {
        let hosts = self.moves.iter().filter_map(|made| match made.action {
            Action::Connect { from, .. } => from.host.filter(|host| !host.is_loopback()),
            _ => None,
        });
        hosts.collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// What it does that is only possible, or only harmless, in a private network and file overlay.
    pub(crate) fn need_for_isolation(&self) -> Option<String> {
        let need = |made: &Move| match &made.action {
            Action::Create(_) => Some("adds a file"),
            Action::Connect { to: Place::Udp(to), .. } if is_group(to.ip()) => {
                Some("sends to a group")
            }
            Action::Accept { at: Place::Unix(_), .. } => Some("answers on a Unix socket"),
            Action::Connect { to: Place::Sctp(_), .. }
            | Action::Accept { at: Place::Sctp(_), .. } => Some("uses SCTP"),
            _ => None,
        };
        let remote = self.remote_hosts().first().map(|host| format!("has a client at {host}"));
        let variant = (!self.variant.settings.is_empty()).then(|| "has a variant".into());
        variant.or(remote).or(self.moves.iter().find_map(need).map(String::from))
    }

    /// The same up to the first thing that is said to the target, or opened to it.
    pub fn start_only(&self) -> Self {
        let is_start = |made: &&Move| matches!(made.action, Action::Start | Action::Accept { .. });
        let moves = self.moves.iter().take_while(is_start).cloned().collect();
        Self {
            input: self.input,
            served: self.served.clone(),
            moves,
            variant: self.variant.clone(),
        }
    }
}

/// Expects the reply to a stalled client only once that reads again. A reply is taken to be for the
/// connection of its move. Where it is not, a player waits a moment for it in vain.
fn defer_stalled_replies(moves: &mut [Move]) {
    #[derive(Default)]
    struct Stall {
        room: usize,
        unread: usize,
    }
    let mut stalls: HashMap<Connection, Stall> = HashMap::new();
    for made in moves {
        let (connection, times) = match made.action {
            Action::Stall { connection, room } => {
                stalls.entry(connection).or_default().room = room as usize;
                (connection, 1)
            }
            Action::Send { connection, .. } | Action::Shutdown { connection } => (connection, 1),
            Action::Fill { connection, times, .. } => (connection, times),
            Action::Resume { connection } => {
                made.reply += stalls.remove(&connection).unwrap_or_default().unread;
                continue;
            }
            Action::Close { connection } | Action::Detach { connection } => {
                stalls.remove(&connection);
                continue;
            }
            _ => continue,
        };
        if let Some(Stall { room, unread }) = stalls.get_mut(&connection) {
            // Of the repetitions, all but the last got a reply like the first.
            *unread += made.reply * (times - 1).max(1);
            made.reply = (*unread).min(*room);
            (*room, *unread) = (*room - made.reply, *unread - made.reply);
        } else if matches!(made.action, Action::Fill { .. }) {
            made.reply = 0;
        }
    }
}
