//! Holds what the target prints and sends against the user's rules.
//!
//! The search sends whatever it has seen the target compare or say. So text that a client has sent
//! itself breaks no rule when it comes back.

use std::ops::Range;
use std::rc::Rc;

use statewalk_model::{Ban, Check, Connection, Rule, Side, StateChange, Step, Variable};

use super::{Violation, contains, excerpt};
use crate::session::Session;

/// What the rules must know of one connection.
#[derive(Clone, Default)]
struct Account {
    serial: u64,
    /// In lower case, as a target may change that of what it repeats.
    sent: Vec<u8>,
    /// The text that it has got for rules about sharing.
    got: Vec<Vec<u8>>,
    /// The rules whose condition holds for it, by their indices.
    granted: Vec<usize>,
}

impl Account {
    fn has_sent(&self, text: &[u8]) -> bool {
        contains(&self.sent, text.to_ascii_lowercase())
    }
}

/// What a client must have sent for the text `found` in `reply` to be an echo. A status code is
/// too short to tell by, so text that begins a line counts with the rest of that line.
fn echoed(reply: &[u8], found: Range<usize>) -> &[u8] {
    let begins_line = found.start == 0 || reply[found.start - 1] == b'\n';
    let rest = reply[found.end..].iter().take_while(|it| begins_line && !b"\r\n".contains(it));
    &reply[found.start..found.end + rest.count()]
}

/// Every connection so far, closed ones too. It is part of a snapshot.
#[derive(Clone, Default)]
pub(crate) struct Ledger(Rc<Vec<Account>>);

impl Ledger {
    fn of(&mut self, serial: u64) -> &mut Account {
        let all = Rc::make_mut(&mut self.0);
        let index = all.iter().position(|it| it.serial == serial).unwrap_or_else(|| {
            all.push(Account { serial, ..Account::default() });
            all.len() - 1
        });
        &mut all[index]
    }

    fn is_echo(&self, text: &[u8]) -> bool {
        self.0.iter().any(|account| account.has_sent(text))
    }

    /// Where `reply`, which goes to the client `serial`, breaks the rule with `index`.
    fn judge(
        &mut self,
        (index, rule): (usize, &Rule),
        serial: u64,
        reply: &[u8],
    ) -> Option<Range<usize>> {
        let grant = if let Ban::Before(earlier) = &rule.ban { earlier.find(reply) } else { None };
        for found in rule.pattern.find_iter(reply) {
            let (text, own) = (found.as_bytes(), self.0.iter().find(|it| it.serial == serial));
            let has = |it: &Account| it.has_sent(text) || it.got.iter().any(|got| got == text);
            let is_broken = match rule.ban {
                Ban::Printed => false,
                Ban::Sent => !self.is_echo(text),
                Ban::Shared => !own.is_some_and(has) && self.0.iter().any(has),
                Ban::Before(_) | Ban::Outside { .. } => {
                    let text = echoed(reply, found.range());
                    !own.is_some_and(|it| it.granted.contains(&index) || it.has_sent(text))
                        && grant.is_none_or(|grant| grant.start() > found.start())
                }
            };
            if is_broken {
                return Some(found.range());
            } else if matches!(rule.ban, Ban::Shared) && !own.is_some_and(has) {
                self.of(serial).got.push(text.into());
            }
        }
        if grant.is_some() {
            self.set(serial, index, true);
        }
        None
    }

    fn set(&mut self, serial: u64, rule: usize, holds: bool) {
        let granted = &mut self.of(serial).granted;
        granted.retain(|&other| other != rule);
        granted.extend(holds.then_some(rule));
    }
}

/// For each of `changes` to the variable that `rule` names, whether it is to the rule's value.
fn verdicts(rule: &Rule, changes: &[StateChange], variables: &[Variable]) -> Vec<bool> {
    let Ban::Outside { variable: name, value } = &rule.ban else { return Vec::new() };
    let verdict = |change: &StateChange| {
        let variable = variables.get(change.variable as usize).filter(|it| it.answers_to(name))?;
        Some(variable.values.get(&change.value) == Some(value) || value.parse() == Ok(change.value))
    };
    changes.iter().filter_map(verdict).collect()
}

impl Session {
    /// Judges `step`, which has just been recorded.
    pub(super) fn find_broken_rule(&mut self, step: &Step) -> Option<Violation> {
        if self.checker.chosen.rules.is_empty() || !self.checker.chosen.has(Check::Rule) {
            return None;
        }
        let (record, outside, world) = (self.run.steps.last()?, &self.outside, &mut self.world);
        let (ledger, connections) = (&mut world.ledger, &world.connections);
        let serial =
            |number: Connection| Some(connections.get(usize::from(number))?.client()?.serial());
        let given = match (step, &record.flight) {
            (Step::Forward(edit), Some(flight)) if flight.to == Side::Target => flight.edited(edit),
            _ => Some(step.clone()),
        };
        let own = match given {
            Some(Step::Send { connection, .. } | Step::Open { connection, .. }) => {
                serial(connection)
            }
            _ => None,
        };
        if let Some(message) = given.as_ref().and_then(Step::message) {
            ledger.of(own.unwrap_or(u64::MAX)).sent.extend(message.to_ascii_lowercase());
        }
        let calls = outside.journal.iter().flat_map(|journal| &journal.calls);
        let broken = |rule: &Rule, deed: String, call: Option<&statewalk_linux::Noted>| {
            let evidence = format!("Rule: {rule}\nThe target {deed}.");
            Some(Violation::finding(evidence, call.map(|it| it.thread.clone())))
        };
        let changes = outside.states.changes.get(record.states.clone()).unwrap_or_default();
        let is_server = self.driver.dialled().is_none();
        for (index, rule) in self.checker.chosen.rules.iter().enumerate() {
            if matches!(rule.ban, Ban::Printed) {
                let output = outside.output.get(record.output.clone()).unwrap_or_default();
                let Some(found) =
                    rule.pattern.find_iter(output).find(|it| !ledger.is_echo(it.as_bytes()))
                else {
                    continue;
                };
                let call =
                    calls.clone().find(|it| it.printed > record.output.start + found.start());
                return broken(rule, format!("printed {}", excerpt(found.as_bytes())), call);
            }
            // A reply may come just before the change of state that it tells of, or just after.
            let verdicts = verdicts(rule, changes, outside.states.variables());
            if let Some(own) = own.filter(|_| verdicts.contains(&true)) {
                ledger.set(own, index, true);
            }
            let is_client =
                |number| !is_server || !self.driver.numbers_of_target().contains(&number);
            for piece in record.traffic.pieces.iter().filter(|it| is_client(it.connection)) {
                let reply = outside.replies.get(piece.bytes.clone()).unwrap_or_default();
                let found =
                    serial(piece.connection).and_then(|it| ledger.judge((index, rule), it, reply));
                if let Some(found) = found {
                    let call = calls.clone().find(|it| it.sent > piece.bytes.start + found.start);
                    let deed = format!(
                        "sent {} on connection {}",
                        excerpt(&reply[found]),
                        piece.connection
                    );
                    return broken(rule, deed, call);
                }
            }
            if let Some((own, &holds)) = own.zip(verdicts.last()) {
                ledger.set(own, index, holds);
            }
        }
        None
    }
}
