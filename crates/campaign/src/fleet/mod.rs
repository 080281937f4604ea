//! Makes the campaigns on several machines one, through a Redis or Valkey server.
//!
//! Only conversations and numbers travel. Each machine's folder holds all that it has accepted,
//! so the server may lose everything at any time.

mod address;
mod link;
mod members;
mod server;

use std::path::Path;
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use statewalk_conversation::Conversation;
use statewalk_symbols::{Cause, fingerprint};

pub use address::{Address, BadAddress, hide_logins};
pub use members::{FleetStatus, Member};

use crate::Status;
use link::{Link, Offer, Order, Shared};
use server::Server;

/// The most bytes of a conversation's text that are sent or accepted.
const LONGEST_FIND: usize = 4 << 20;
/// How many finds may wait for the workers. The rest waits on the server.
const BACKLOG: usize = 16;
/// The kinds of find.
const ENTRY: &str = "entry";
const FINDING: &str = "finding";

/// A conversation from another machine. Nothing is known of it until it has been played.
pub struct Arrival {
    /// Its steps.
    pub conversation: Conversation,
    /// Whether it is said to fail.
    pub is_finding: bool,
}

/// Something that the user should know.
pub enum FleetEvent {
    /// The server answers, for the first time or again.
    Joined,
    /// It is out of reach, for this reason. It is tried again every second.
    Lost(String),
    /// It has turned this machine away at the first try, and would again, so it is tried no more.
    Refused(String),
    /// This machine is the first that is seen to have another build of the target.
    OtherBuild(Member),
}

/// One machine's part in a fleet. No method waits for the server but [`Self::leave`].
pub struct Fleet {
    shared: Arc<Mutex<Shared>>,
    orders: Sender<Order>,
    events: Receiver<FleetEvent>,
    arrivals: Receiver<Arrival>,
}

impl Fleet {
    /// Joins with the campaign in `folder`, which has `status`.
    pub fn join(address: Address, folder: &Path, status: &Status) -> Self {
        let (own, name) = (Member::of(status), Member::name_for(folder));
        let status = FleetStatus { address: address.to_string(), name, ..FleetStatus::default() };
        let shared = Arc::new(Mutex::new(Shared { own, status }));
        let ((orders, ordered), (told, events)) = (mpsc::channel(), mpsc::channel());
        let (arrived, arrivals) = mpsc::sync_channel(BACKLOG);
        let link = Link {
            address,
            shared: shared.clone(),
            orders: ordered,
            events: told,
            arrivals: arrived,
            progress: Default::default(),
        };
        std::thread::spawn(|| link.run());
        Self { shared, orders, events, arrivals }
    }

    /// Asks the server for the machines of a fleet, without joining it. An error is fit to show.
    pub fn look(address: &Address) -> Result<FleetStatus, String> {
        let records = Server::connect(address).and_then(|mut server| server.meet(None));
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

    /// The same for one that fails. The fleet keeps one for each cause, stack and build.
    pub fn offer_finding(&self, conversation: &Conversation, cause: &Cause) -> bool {
        let name = fingerprint([&lock(&self.shared).own.build, &cause.key, &cause.stack], 16);
        self.offer(Offer { name, kind: FINDING, steps: conversation.to_string() })
    }

    fn offer(&self, offer: Offer) -> bool {
        let fits = offer.steps.len() <= LONGEST_FIND;
        if fits {
            let _ = self.orders.send(Order::Offer(offer));
        }
        fits
    }

    /// Has all that the others have found arrive again, as after the loss of a worker.
    pub fn reread(&self) {
        let _ = self.orders.send(Order::Reread);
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

    /// Sends what is left and says that this machine has stopped, for up to `patience`.
    pub fn leave(self, status: &mut Status, patience: Duration) {
        self.exchange(status);
        drop(self.orders);
        let end = Instant::now() + patience;
        // The channel closes as the thread ends.
        while self.events.recv_timeout(end.saturating_duration_since(Instant::now())).is_ok() {}
        let fleet = status.fleet.insert(lock(&self.shared).status.clone());
        if fleet.members.is_empty() {
            fleet.trouble.get_or_insert_with(|| "it never answered".into());
        }
    }
}

/// The numbers are whole even if a thread has died with the lock.
fn lock(shared: &Mutex<Shared>) -> MutexGuard<'_, Shared> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}
