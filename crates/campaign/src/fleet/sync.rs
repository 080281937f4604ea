//! The thread that talks to the server, so that a slow or lost one never holds up a campaign.

use std::collections::{HashSet, VecDeque};
use std::hash::{BuildHasher, RandomState};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, SyncSender, TrySendError};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use redis::RedisResult;
use statewalk_conversation::Conversation;
use statewalk_symbols::fingerprint;

use super::server::{self, Find, START, Server};
use super::{Address, Arrival, ENTRY, FINDING, FleetEvent, FleetStatus, Member, lock};
use crate::stored;

/// The delay between polls of an idle stream, and between attempts to reconnect.
const PAUSE: Duration = Duration::from_secs(1);
/// The delay between attempts to pass on finds while the workers are busy.
const SHORT_PAUSE: Duration = Duration::from_millis(20);
/// The machines exchange numbers this often, and less often the more there are: each gets those
/// of all.
const HEARTBEAT_PERIOD: Duration = Duration::from_secs(2);
const HEARTBEAT_PERIOD_PER_MEMBER: Duration = Duration::from_millis(100);
/// How many names the server is asked about at once.
const NAMES_AT_ONCE: usize = 256;
/// The most fingerprints of received finds that are kept to drop duplicates.
const MOST_SEEN: usize = 1 << 18;

/// A find of this machine's. It is held for as long as the server might lose it.
pub struct Offer {
    pub name: String,
    pub kind: &'static str,
    pub steps: String,
}

pub enum Request {
    Offer(Offer),
    /// Read the stream from its start.
    Reread,
}

/// What the thread and the campaign both look at.
#[derive(Default)]
pub struct Shared {
    pub own: Member,
    pub status: FleetStatus,
}

pub struct SyncThread {
    pub address: Address,
    pub shared: Arc<Mutex<Shared>>,
    pub requests: Receiver<Request>,
    pub events: Sender<FleetEvent>,
    pub arrivals: SyncSender<Arrival>,
    pub progress: Progress,
}

#[derive(Default)]
pub struct Progress {
    offers: Vec<Offer>,
    offered: HashSet<String>,
    /// How many of the offers the server is known to have.
    delivered: usize,
    /// The id of the last stream entry that was read, if any.
    cursor: Option<String>,
    seen: HashSet<String>,
    waiting: VecDeque<Arrival>,
    /// The other builds that the campaign has been told of.
    builds: HashSet<String>,
    /// After the first try, no answer of the server's is a reason to end the campaign.
    has_tried: bool,
    is_leaving: bool,
}

impl SyncThread {
    pub fn run(mut self) {
        // A new id for each `run`, so that it also receives what this machine sent earlier.
        let sender = format!("{:016x}", RandomState::new().hash_one(0));
        while !self.progress.is_leaving {
            let Err(error) = self.serve(&sender) else { return };
            let (why, advice) = server::diagnose(&error, &self.address);
            if let Some(advice) = advice.filter(|_| !self.progress.has_tried) {
                lock(&self.shared).status.trouble = Some(why.clone());
                return self.notify(FleetEvent::Refused(format!("{why}\n{advice}")));
            }
            self.progress.has_tried = true;
            let why = advice.map_or(why.clone(), |advice| format!("{why}; {advice}"));
            if lock(&self.shared).status.trouble.replace(why.clone()).is_none() {
                self.notify(FleetEvent::Lost(why));
            }
            self.take_requests(PAUSE);
        }
    }

    /// Returns once the campaign has ended, unless the connection fails first.
    fn serve(&mut self, sender: &str) -> RedisResult<()> {
        let mut server = Server::connect(&self.address)?;
        // A restarted server may have lost finds, so offer them all again.
        self.progress.delivered = 0;
        let mut next_heartbeat = Instant::now();
        let mut is_announced = false;
        loop {
            self.deliver(&mut server, sender)?;
            if self.progress.is_leaving || Instant::now() >= next_heartbeat {
                let members = self.heartbeat(&mut server)?;
                next_heartbeat =
                    Instant::now() + HEARTBEAT_PERIOD.max(HEARTBEAT_PERIOD_PER_MEMBER * members);
            }
            if self.progress.is_leaving {
                return Ok(());
            }
            let has_more = !self.progress.waiting.is_empty() || self.read(&mut server, sender)?;
            if !std::mem::replace(&mut is_announced, true) {
                self.progress.has_tried = true;
                lock(&self.shared).status.trouble = None;
                self.notify(FleetEvent::Joined);
            }
            while let Some(arrival) = self.progress.waiting.pop_front() {
                if let Err(TrySendError::Full(arrival)) = self.arrivals.try_send(arrival) {
                    self.progress.waiting.push_front(arrival);
                    break;
                }
            }
            self.take_requests(if has_more { SHORT_PAUSE } else { PAUSE });
        }
    }

    fn notify(&self, event: FleetEvent) {
        let _ = self.events.send(event);
    }

    /// Waits for `pause`, or until the campaign ends.
    fn take_requests(&mut self, pause: Duration) {
        let (end, progress) = (Instant::now() + pause, &mut self.progress);
        while !progress.is_leaving {
            match self.requests.recv_timeout(end.saturating_duration_since(Instant::now())) {
                Ok(Request::Offer(offer)) if progress.offered.insert(offer.name.clone()) => {
                    progress.offers.push(offer);
                }
                Ok(Request::Offer(_)) => {}
                Ok(Request::Reread) => (progress.cursor, progress.seen) = Default::default(),
                Err(RecvTimeoutError::Timeout) => return,
                Err(RecvTimeoutError::Disconnected) => progress.is_leaving = true,
            }
        }
    }

    fn deliver(&mut self, server: &mut Server, sender: &str) -> RedisResult<()> {
        let Progress { offers, delivered, .. } = &mut self.progress;
        for some in offers[*delivered..].chunks(NAMES_AT_ONCE) {
            let names: Vec<_> = some.iter().map(|offer| offer.name.as_str()).collect();
            for (offer, _) in some.iter().zip(server.has(&names)?).filter(|(_, has)| !has) {
                server.publish(&offer.name, sender, offer.kind, &offer.steps)?;
                lock(&self.shared).status.sent += 1;
            }
            *delivered += some.len();
        }
        Ok(())
    }

    /// Sends this machine's numbers and fetches everyone's. Returns the number of machines.
    fn heartbeat(&mut self, server: &mut Server) -> RedisResult<u32> {
        let (name, mut own) = {
            let shared = lock(&self.shared);
            (shared.status.name.clone(), shared.own.clone())
        };
        own.workers *= u64::from(!self.progress.is_leaving);
        let members = Member::all(server.heartbeat(Some((&name, stored::line(&own).trim_end())))?);
        for other in
            members.iter().filter(|it| it.is_at_work(members.len()) && it.build != own.build)
        {
            if self.progress.builds.len() < members.len()
                && self.progress.builds.insert(other.build.clone())
            {
                self.notify(FleetEvent::OtherBuild(other.clone()));
            }
        }
        let count = members.len() as u32;
        lock(&self.shared).status.members = members;
        Ok(count)
    }

    /// Returns whether the stream may have more.
    fn read(&mut self, server: &mut Server, sender: &str) -> RedisResult<bool> {
        let before = self.progress.cursor.clone().unwrap_or_else(|| START.into());
        let Some((cursor, finds)) = server.read(&before, sender)? else {
            (self.progress.cursor, self.progress.delivered) = (None, 0);
            return Ok(true);
        };
        finds.into_iter().for_each(|find| self.receive(find));
        Ok(*self.progress.cursor.insert(cursor) != before)
    }

    fn receive(&mut self, (kind, steps): Find) {
        let Progress { seen, waiting, .. } = &mut self.progress;
        if seen.len() >= MOST_SEEN {
            seen.clear();
        }
        if !steps.is_empty() && !seen.insert(fingerprint([&kind, &steps], 16)) {
            return;
        }
        let is_finding = kind == FINDING.as_bytes();
        let steps = Conversation::parse(&steps).ok().filter(|it| !it.steps.is_empty());
        let status = &mut lock(&self.shared).status;
        match steps.filter(|_| is_finding || kind == ENTRY.as_bytes()) {
            Some(conversation) => {
                waiting.push_back(Arrival { conversation, is_finding });
                status.received += 1;
            }
            None => status.refused += 1,
        }
    }
}
