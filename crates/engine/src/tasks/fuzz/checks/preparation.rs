//! What the checks must know of a target before a campaign begins.

use anyhow::{Result, bail};
use statewalk_conversation::Conversation;
use statewalk_model::{Ban, Check, Outcome, Transport};

use crate::findings::verdict::closes;
use crate::session::Session;

impl Session {
    /// Learns from `seeds` what the checks must know of the target.
    pub fn prepare_checks(&mut self, seeds: &[Conversation]) -> Result<()> {
        let is_single = |seed: &Conversation| {
            let run = self.play_whole(&[&seed.steps[..], &closes(&seed.steps)].concat());
            run.is_some_and(|run| run.outcome == Outcome::Exited(0))
        };
        // It serves one conversation, and may tell by its status how that went.
        let singles = seeds.iter().map(is_single).filter(|&it| it).count();
        // On a stream, two visits have shown whether it outlives a client.
        let served = self.runner.startup().role.served();
        let is_udp = served.is_some_and(|it| it.transport == Transport::Udp);
        if singles > 0 && (is_udp || singles == seeds.len()) {
            self.runner.leave_out(Check::Exit);
        }
        for rule in self.target.checks.rules.clone() {
            let Ban::Outside { variable: name, value } = &rule.ban else { continue };
            // An annotation is known only once it has been reached.
            seeds.iter().for_each(|seed| _ = self.play_whole(&seed.steps));
            let named: Vec<_> =
                self.runner.variables().iter().filter(|it| it.answers_to(name)).collect();
            if named.is_empty() {
                bail!(
                    "the rule `{rule}` names no state variable; `statewalk states --all -- TARGET` lists them"
                );
            }
            let values: Vec<_> = named.iter().flat_map(|it| it.values.values().cloned()).collect();
            if value.parse::<i64>().is_err() && !values.contains(value) {
                bail!(
                    "the rule `{rule}` names no value of {name}; give a number, or one of: {}",
                    values.join(", ")
                );
            }
        }
        Ok(())
    }
}
