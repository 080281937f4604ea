//! Finds threads that wait for something which only the target itself can give, and may never.
//!
//! A thread that waits on a condition variable or in an event loop may merely be idle, and is never
//! named here.

use crate::files::{Events, FileId, Object};
use crate::process::{Process, Thread};
use crate::wait::{Channel, Lock, Wait};
use crate::{Activity, Instant, Kernel, events, fs};

/// Which wait a thread is in. It outlasts a signal handler that has the call made again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Waiting {
    /// The number and first argument of the call.
    pub call: [u64; 2],
    pub since: Instant,
}

/// A thread that may be stuck. Only letting the target run on can tell.
#[derive(Clone, Debug)]
pub struct Blockage {
    /// The thread's id.
    pub thread: i32,
    /// Whether it waits for a lock.
    pub is_on_lock: bool,
    /// Whether that is a hang even if every client is served.
    pub is_hopeless: bool,
    /// Whether only a [probe](Kernel::begin_probe) can tell that it is one.
    pub needs_probe: bool,
    /// Whether the wait has a timeout, after which the thread may begin another.
    retries: bool,
    /// The id of the lock's owner, if that is known.
    owner: Option<i32>,
    /// This thread and the others that wait for its lock. If any advances, the lock is in use.
    waiters: Vec<(i32, Option<Waiting>)>,
}

impl Kernel {
    /// Whether no thread waits on anything that the outside world could make happen.
    pub fn is_deaf(&self) -> bool {
        self.threads.iter().all(|(_, thread)| !self.listens(thread))
    }

    /// Whether the thread that read the step's message, or any if none did, is blocked until more
    /// comes from outside. A thread that spins and yields beside it is then waiting for work.
    pub(crate) fn awaits_message(&self, activity: &Activity) -> bool {
        self.threads.iter().any(|(_, thread)| {
            activity.reader.is_none_or(|reader| reader == thread.id)
                && thread.blocked.is_some()
                && self.listens(thread)
        })
    }

    /// A thread that is not blocked is polling.
    fn listens(&self, thread: &Thread) -> bool {
        thread.blocked.as_ref().is_none_or(|blocked| {
            matches!(blocked.wait.channel, Some(Channel::Flight(_)))
                || blocked.wait.files.iter().any(|&(file, _)| self.leads_outside(file))
        })
    }

    fn leads_outside(&self, file: FileId) -> bool {
        match &self.files[file].object {
            Object::Node(_) | Object::Terminal(_) => true,
            Object::Socket(socket) => socket.own_peer().is_none(),
            Object::Pipe(end) => end.name.is_some(),
            Object::Epoll(epoll) => epoll.files().any(|file| self.leads_outside(file)),
            Object::Counter(_) | Object::Timer(_) | Object::Signals(_) => false,
        }
    }

    /// The threads that have come to a suspect wait since `start`. `is_neglecting` says whether
    /// the target leaves a client unserved: most such waits are harmless otherwise.
    pub fn blockages(
        &self,
        start: Instant,
        activity: &Activity,
        is_neglecting: impl Fn() -> bool,
    ) -> Vec<Blockage> {
        let blockage = |(_, thread): (usize, &Thread)| {
            thread.waiting.filter(|waiting| waiting.since >= start)?;
            let wait = &thread.blocked.as_ref()?.wait;
            let is_suspect = match (wait.channel, wait.lock, &wait.files[..]) {
                // A thread that times out goes on to serve its client, unless it retries.
                (_, Some(Lock::HeldBy(_)), _) if wait.deadline.is_some() => is_neglecting(),
                _ if wait.deadline.is_some() => false,
                (_, Some(Lock::HeldBy(_)), _) => self.is_hopeless(wait) || is_neglecting(),
                (_, Some(Lock::ReadWrite), _) => true,
                (Some(Channel::Lock), ..) => is_neglecting(),
                (Some(Channel::Semaphore { for_zero: false, .. }), ..)
                | (_, Some(Lock::Semaphore | Lock::Word), _) => {
                    self.is_in_request(thread) && is_neglecting()
                }
                (Some(Channel::Child), ..) => {
                    is_neglecting()
                        && self.descendants(thread.process).all(|it| self.is_deaf_in(it))
                }
                (_, _, &[(file, events)]) => {
                    matches!(self.files[file].object, Object::Pipe(_) | Object::Socket(_))
                        && !self.leads_outside(file)
                        && is_neglecting()
                        && (events.intersects(Events::WRITABLE)
                            || self.has_no_writer(file, thread, activity))
                }
                _ => false,
            };
            is_suspect.then(|| self.blockage(thread, wait))
        };
        self.threads.iter().filter_map(blockage).collect()
    }

    /// Whether `wait` is for a lock whose owner has ended, or itself waits for such a lock or in a
    /// circle. Any other owner may keep it by design, as in a pool that takes turns to wait for work.
    fn is_hopeless<'a>(&'a self, mut wait: &'a Wait) -> bool {
        for _ in 0..self.threads.end() {
            let owner = match wait.lock.filter(|_| wait.deadline.is_none()) {
                Some(Lock::HeldBy(owner)) => owner,
                lock => return matches!(lock, Some(Lock::ReadWrite)),
            };
            let Some(owner) = self.thread_index(owner) else { return true };
            let Some(blocked) = &self.threads[owner].blocked else { return false };
            wait = &blocked.wait;
        }
        true
    }

    fn blockage(&self, thread: &Thread, wait: &Wait) -> Blockage {
        let queue = |wait: &Wait| match wait.channel {
            Some(Channel::Futex { address, .. }) => Some(address),
            Some(Channel::Lock) => Some(0),
            Some(Channel::Semaphore { .. }) => Some(1),
            _ => None,
        };
        let shares_queue = |other: &&Thread| {
            let theirs = other.blocked.as_ref().and_then(|blocked| queue(&blocked.wait));
            other.id == thread.id || theirs.is_some() && theirs == queue(wait)
        };
        let waiters = self.threads.iter().map(|(_, other)| other).filter(shares_queue);
        Blockage {
            thread: thread.id,
            is_on_lock: queue(wait).is_some(),
            is_hopeless: self.is_hopeless(wait),
            needs_probe: matches!(wait.lock, Some(Lock::Semaphore | Lock::Word))
                || matches!(wait.channel, Some(Channel::Semaphore { .. })),
            retries: wait.deadline.is_some(),
            owner: if let Some(Lock::HeldBy(owner)) = wait.lock { Some(owner) } else { None },
            waiters: waiters.map(|waiter| (waiter.id, waiter.waiting)).collect(),
        }
    }

    /// Whether the threads of `blockage` are still in the same waits.
    pub fn persists(&self, blockage: &Blockage) -> bool {
        let thread = |id| self.thread_index(id).map(|index| &self.threads[index]);
        if blockage.retries {
            return thread(blockage.thread).is_some_and(|thread| self.is_in_request(thread));
        }
        let is_there = |&(id, waiting): &_| thread(id).is_some_and(|it| it.waiting == waiting);
        blockage.waiters.iter().all(is_there)
    }

    /// Whether the lock of `blockage` may be held by a thread that is in the middle of a request,
    /// and waits for something else: say, for an item that another client will bring.
    pub fn may_be_in_use(&self, blockage: &Blockage) -> bool {
        blockage.is_on_lock
            && self.threads.iter().any(|(_, thread)| {
                blockage.owner.is_none_or(|owner| owner == thread.id)
                    && blockage.waiters.iter().all(|&(id, _)| id != thread.id)
                    && self.is_in_request(thread)
                    && thread.blocked.as_ref().is_some_and(|it| !self.is_hopeless(&it.wait))
            })
    }

    /// Whether `thread` has read from a socket that is still open, and has not come back for more.
    pub(crate) fn is_in_request(&self, thread: &Thread) -> bool {
        let is_open =
            |file| self.files.get(file).is_some_and(|it| matches!(it.object, Object::Socket(_)));
        thread.serves.is_some_and(is_open) && !self.listens(thread)
    }

    /// When the thread with this id will wake by itself.
    pub fn deadline_of(&self, thread: i32) -> Option<Instant> {
        self.threads[self.thread_index(thread)?].blocked.as_ref()?.wait.deadline
    }

    /// The whole length of the timed wait that the thread with this id is in.
    pub fn sleep_of(&self, thread: i32) -> Option<u64> {
        let blocked = self.threads[self.thread_index(thread)?].blocked.as_ref()?;
        Some(blocked.wait.deadline?.since(blocked.attempt.began))
    }

    /// The id of the thread that ran last.
    pub fn last_thread(&self) -> Option<i32> {
        self.threads.get(self.turn).map(|thread| thread.id)
    }

    /// The stack pointer of that thread.
    pub fn last_stack_pointer(&self) -> Option<u64> {
        self.threads.get(self.turn).map(|thread| thread.context.registers.stack_pointer())
    }

    /// Makes the thread with this id the one that [`Self::inspect`] gives.
    pub fn blame(&mut self, thread: i32) {
        self.turn = self.thread_index(thread).unwrap_or(self.turn);
    }

    /// Whether only `reader` itself, or children that hear nothing from outside, could write to
    /// `file`. Another thread of its process might write too, unless the file was made for a child.
    fn has_no_writer(&self, file: FileId, reader: &Thread, activity: &Activity) -> bool {
        let feeds = |other: FileId| match &self.files[file].object {
            Object::Socket(socket) => socket.own_peer() == Some(other),
            _ => {
                events::pipe::pipe_of(self, other) == events::pipe::pipe_of(self, file)
                    && fs::is_writable(self.files[other].flags)
            }
        };
        let can_write = |(_, process): &(usize, &Process)| {
            process.descriptors.iter().any(|(_, descriptor)| feeds(descriptor.file))
        };
        self.processes.iter().filter(can_write).all(|(writer, _)| {
            if writer == reader.process {
                activity.forker == Some(reader.id) || self.threads_of(writer).count() == 1
            } else {
                self.descendants(reader.process).any(|it| it == writer) && self.is_deaf_in(writer)
            }
        })
    }

    fn threads_of(&self, process: usize) -> impl Iterator<Item = &Thread> {
        self.threads.iter().map(|(_, thread)| thread).filter(move |it| it.process == process)
    }

    fn is_deaf_in(&self, process: usize) -> bool {
        !self.threads_of(process).any(|thread| self.listens(thread))
    }

    fn descendants(&self, ancestor: usize) -> impl Iterator<Item = usize> {
        let parent = |&process: &usize| self.process_index(self.processes[process].parent);
        self.processes.iter().map(|(index, _)| index).filter(move |index| {
            std::iter::successors(parent(index), parent).any(|process| process == ancestor)
        })
    }
}
