//! Makes the campaigns on several machines one, through a Redis or Valkey server.
//!
//! Only conversations and numbers travel. Each machine's folder holds all that it has accepted,
//! so the server may lose everything at any time.

mod address;
mod members;
mod server;
mod sync;

use std::path::Path;
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use statewalk_conversation::Conversation;
use statewalk_symbols::{Cause, fingerprint};

pub use address::{Address, BadAddress, hide_logins};
pub use members::{FleetStatus, Member};

use crate::Status;
use server::Server;
use sync::{Offer, Request, Shared, SyncThread};

/// The most bytes of a conversation's text that are sent or accepted.
const LONGEST_FIND: usize = 4 << 20;
/// How many finds may wait for the workers. The rest stay on the server.
const BACKLOG: usize = 16;
/// The kinds of find.
const ENTRY: &str = "entry";
const FINDING: &str = "finding";

/// A conversation from another machine. Nothing is known of it until it has been played.
pub struct Arrival {
    /// The conversation, as the other machine sent it.
    pub conversation: Conversation,
    /// Whether the sender reports the conversation as a finding.
    pub is_finding: bool,
}

/// Something that the user should know.
pub enum FleetEvent {
    /// The server answers, for the first time or again.
    Joined,
    /// The server is out of reach, for this reason, and is tried again every second.
    Lost(String),
    /// The server refused the first connection for a lasting reason, and is not tried again.
    Refused(String),
    /// A member has a different build of the target. Each such build is reported once.
    OtherBuild(Member),
}

/// One machine's part in a fleet. No method waits for the server but [`Self::leave`].
pub struct Fleet {
    shared: Arc<Mutex<Shared>>,
    requests: Sender<Request>,
    events: Receiver<FleetEvent>,
    arrivals: Receiver<Arrival>,
}

impl Fleet {
    /// Joins with the campaign in `folder`, which has `status`.
    pub fn join(address: Address, folder: &Path, status: &Status) -> Self {
        let (own, name) = (Member::of(status), Member::name_for(folder));
        let status = FleetStatus { address: address.to_string(), name, ..FleetStatus::default() };
        let shared = Arc::new(Mutex::new(Shared { own, status }));
        let (requests, request_receiver) = mpsc::channel();
        let (event_sender, events) = mpsc::channel();
        let (arrival_sender, arrivals) = mpsc::sync_channel(BACKLOG);
        let thread = SyncThread {
            address,
            shared: shared.clone(),
            requests: request_receiver,
            events: event_sender,
            arrivals: arrival_sender,
            progress: Default::default(),
        };
        std::thread::spawn(|| thread.run());
        Self { shared, requests, events, arrivals }
    }

    /// Asks the server for the machines of a fleet, without joining it. An error is fit to show.
    pub fn look(address: &Address) -> Result<FleetStatus, String> {
        let records = Server::connect(address).and_then(|mut server| server.heartbeat(None));
        let members = records.map(Member::all).map_err(|error| {
            let (why, advice) = server::diagnose(&error, address);
            format!("{why}\n{}", advice.unwrap_or(Self::ADVICE))
        })?;
        Ok(FleetStatus { address: address.to_string(), members, ..FleetStatus::default() })
    }

    /// What to do about a server that does not answer.
    pub const ADVICE: &str = "check the host and the port, and write rediss:// for a server with TLS and redis:// for one without";

    /// Shares a conversation that was the first here to reach something. Returns false if it is
    /// too large for that.
    pub fn offer_entry(&self, conversation: &Conversation) -> bool {
        let steps = conversation.to_string();
        self.offer(Offer { name: fingerprint([&steps], 16), kind: ENTRY, steps })
    }

    /// Shares a failing conversation. The fleet keeps one for each cause, stack and build.
    /// Returns false if the conversation is too large.
    pub fn offer_finding(&self, conversation: &Conversation, cause: &Cause) -> bool {
        let name = fingerprint([&lock(&self.shared).own.build, &cause.key, &cause.stack], 16);
        self.offer(Offer { name, kind: FINDING, steps: conversation.to_string() })
    }

    fn offer(&self, offer: Offer) -> bool {
        let fits = offer.steps.len() <= LONGEST_FIND;
        if fits {
            let _ = self.requests.send(Request::Offer(offer));
        }
        fits
    }

    /// Fetches all the other machines' finds again, as is needed after the loss of a worker.
    pub fn reread(&self) {
        let _ = self.requests.send(Request::Reread);
    }

    /// The next find of another machine, if one is waiting.
    pub fn arrival(&self) -> Option<Arrival> {
        self.arrivals.try_recv().ok()
    }

    /// The next event, if one is waiting.
    pub fn event(&self) -> Option<FleetEvent> {
        self.events.try_recv().ok()
    }

    /// Takes this machine's numbers from `status`, and writes those of the fleet there.
    pub fn exchange(&self, status: &mut Status) {
        let mut shared = lock(&self.shared);
        shared.own = Member::of(status);
        status.fleet = Some(shared.status.clone());
    }

    /// Sends what is left and says that this machine has stopped, for up to `timeout`.
    pub fn leave(self, status: &mut Status, timeout: Duration) {
        self.exchange(status);
        drop(self.requests);
        let end = Instant::now() + timeout;
        // The channel closes as the thread ends.
        while self.events.recv_timeout(end.saturating_duration_since(Instant::now())).is_ok() {}
        let fleet = status.fleet.insert(lock(&self.shared).status.clone());
        if fleet.members.is_empty() {
            fleet.trouble.get_or_insert_with(|| "it never answered".into());
        }
    }
}

/// Ignores poisoning: the shared numbers stay valid if a thread panics while it holds the lock.
fn lock(shared: &Mutex<Shared>) -> MutexGuard<'_, Shared> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}
