//! A server that goes away: it exits, stops listening, or serves no new client.

use statewalk_linux::Kernel;
use statewalk_model::{Check, Endpoint, FIRST_REVERSED, Outcome, Step, Transport};

use super::Violation;
use super::lab::{LONG_WAIT, Lab, Waited};
use crate::play::{Horizon, SECOND};
use crate::session::{Session, StepResult};

/// A shell adds this to the number of the signal that has ended a process.
const BY_SIGNAL: i32 = 128;
/// A server that was asked to stop gets this long to do so.
const SHUTDOWN_TIME: u64 = 5 * SECOND;

fn sockets(kernel: &Kernel) -> Vec<Endpoint> {
    kernel.endpoints().into_iter().chain(kernel.unix_endpoints()).collect()
}

impl Session {
    /// Whether the target is a server that still listens after two clients have come and gone.
    /// One that serves a single client may exit with any status.
    pub fn outlives_clients(&mut self) -> bool {
        let Some(served) = self.driver.served() else { return false };
        let visits = |session: &mut Self| {
            let mut client = session.connection(0).client();
            for _ in 0..2 {
                client.into_iter().for_each(|it| session.world.kernel.disconnect(it));
                session.run_until(Horizon::STEP, |kernel, _| !kernel.is_deaf())?;
                client = session.world.kernel.connect(served);
                session.run_until(Horizon::STEP, |kernel, _| !kernel.is_deaf())?;
            }
            client.map(drop).ok_or(Outcome::Cut)
        };
        let (start, run, spent) = (self.save(), self.run.clone(), self.spent);
        self.begin(Default::default());
        let visited = self.record(self.limits.fuel, |session, _| visits(session));
        self.finish(visited);
        self.rewind(&start);
        (self.run, self.spent) = (run, spent);
        served.transport == Transport::Udp || visited.is_ok()
    }

    /// Whether the server has closed its socket after a signal or a failing call. It may then wait
    /// for anything.
    pub(super) fn was_sent_away(&self) -> bool {
        let is_gone = |served| !sockets(&self.world.kernel).contains(&served);
        self.world.is_excused && self.driver.served().is_some_and(is_gone)
    }

    /// Whether the step that has ended as `played` has taken the server away.
    pub(super) fn find_departure(&mut self, played: StepResult) -> StepResult<Option<Violation>> {
        let departure = &self.outside.departure;
        if played.is_ok() && departure.exit.is_none() && departure.closing.is_none()
            || self.world.is_excused
            || !self.checker.is_lasting
            || !self.checker.chosen.has(Check::Exit)
        {
            return Ok(None);
        }
        let departure = std::mem::take(&mut self.outside.departure);
        let (status, exiting) = departure.exit.unzip();
        let evidence = match (played, status) {
            (Ok(()), _) if self.listens_again()? => return Ok(None),
            (_, Some(status)) => format!("The server exited with status {status}."),
            (Err(Outcome::Exited(status @ ..BY_SIGNAL)), _) => {
                format!("The server's last process exited with status {status}.")
            }
            (Err(_), _) => "The server ended itself with a signal.".into(),
            (Ok(()), None) => "The server closed its socket. It still runs, and does not listen \
                again when its clients have left and time has passed."
                .into(),
        };
        let is_clean = match (played, status) {
            (Err(Outcome::Exited(last)), None) => !(1..BY_SIGNAL).contains(&last),
            _ => status == Some(0),
        };
        let doubt = is_clean.then_some("it may have been asked to stop");
        let found = Violation::finding(evidence, exiting.or(departure.closing).map(|it| *it));
        Ok(Some(found.unless(doubt.or(self.doubt_of_variant()))))
    }

    /// Whether the server has its socket or a new one, now or once its clients have left. One that
    /// exits meanwhile is on its way out, and a later step will show how it does that.
    fn listens_again(&mut self) -> StepResult<bool> {
        let (served, first) = (self.driver.served(), self.first_endpoints.clone());
        let is_ours = |it: &Endpoint| {
            Some(*it) == served || it.transport != Transport::Unix && !first.contains(it)
        };
        let listens = |session: &Self| sockets(&session.world.kernel).iter().any(is_ours);
        if listens(self) {
            return Ok(true);
        }
        let waited = self.try_out(|session| {
            let clients: Vec<_> = session.world.clients().collect();
            clients.into_iter().for_each(|client| session.world.kernel.disconnect(client));
            let left = session.pass_time(LONG_WAIT, session.limits.fuel, listens)?;
            Ok(listens(session) || left > LONG_WAIT - 600 * SECOND)
        });
        if waited == Err(Outcome::Cut) { waited } else { Ok(waited.unwrap_or(true)) }
    }
}

/// Gives a server that has been asked to stop the time to do so.
pub(super) fn await_exit(lab: &mut Lab) -> Option<()> {
    lab.play(&[Step::Wait { milliseconds: (SHUTDOWN_TIME / 1_000_000) as u32 }]).map(drop)
}

/// After `steps`, a new client says what the first one said, and is not attended to.
pub(super) fn unserved_client(lab: &mut Lab, steps: &[Step]) -> Option<Violation> {
    let first = steps.iter().position(|it| matches!(it, Step::Send { .. }))?;
    let (hello, Step::Send { connection, .. }) = (&steps[..=first], &steps[first]) else {
        return None;
    };
    lab.round(steps).filter(|_| !lab.session.world.is_excused)?;
    let blamed = lab.session.outside.activity.reader;
    let record = lab.play(hello)?.steps.last()?.clone();
    if record.skipped || record.closed || record.unread == 0 && !record.reply.is_empty() {
        return None;
    }
    let after = lab.session.save();
    lab.rewind();
    lab.leave()?;
    let usual = lab.play(hello)?.steps.last()?.clone();
    let is_unread = record.unread > 0 && usual.unread == 0;
    if usual.skipped || !is_unread && (usual.reply.is_empty() || !record.reply.is_empty()) {
        return None;
    }

    lab.session.rewind(&after);
    let client = lab.session.connection(*connection).client()?;
    let waited = lab.wait(LONG_WAIT, |session| {
        let status = session.world.kernel.client_status(client);
        status.closed || !session.outside.replies.is_empty() || is_unread && status.unread == 0
    })?;
    (waited != Waited::Happened).then_some(())?;
    let is_dialling = lab
        .session
        .run
        .steps
        .iter()
        .any(|it| !it.traffic.refused.is_empty() || !it.traffic.refused_paths.is_empty());
    let mut backends = lab.session.world.connections.iter().skip(FIRST_REVERSED.into());
    let has_backend = is_dialling || backends.any(|it| it.client().is_some());
    let Session { world, machine, outside, .. } = &mut *lab.session;
    blamed.into_iter().for_each(|thread| world.kernel.blame(thread));
    let verb = if is_unread { "read" } else { "answer" };
    let evidence = format!(
        "When the clients of this conversation have left, the server does not {verb} the first \
         message of a new client, however long that waits. It does so before the conversation."
    );
    let found = Violation::finding(evidence, world.kernel.inspect(machine, outside));
    let doubt = (!is_unread).then_some("the server may have been told to keep silent");
    let doubt = doubt.or(has_backend.then_some("the server may be waiting for a backend"));
    Some(found.unless(doubt.or(waited.doubt()).or(lab.session.doubt_of_variant())))
}
