//! The options that say what counts as a bug.

use std::str::FromStr;

use anyhow::ensure;
use clap::Args;
use statewalk_campaign::Secrets;
use statewalk_model::{Ban, Check, FUEL_COST, Rule, Target};
use statewalk_search::{Technique, UnknownTechnique};

use super::units;

#[derive(Args)]
#[command(next_help_heading = "Checks")]
pub struct CheckOptions {
    /// A rule such as 'never send PATTERN' or 'send PATTERN only after PATTERN'. It may be repeated
    #[arg(long, value_name = "RULE")]
    rule: Vec<Rule>,
    /// Output that the target must never print, as a regular expression. It may be repeated
    #[arg(long, value_name = "PATTERN", value_parser = banned_output)]
    fail_on_output: Vec<Rule>,
    /// The memory or the work that a small message may cost, such as 16M or 200ms [default: 64M,1s]
    #[arg(long, value_name = "SIZE|TIME", value_delimiter = ',', value_parser = limit)]
    amplification_limit: Vec<Limit>,
}

#[derive(Clone, Copy)]
enum Limit {
    Memory(u64),
    Fuel(u64),
}

fn banned_output(pattern: &str) -> Result<Rule, String> {
    match pattern.trim() {
        "" => Err("give a regular expression".into()),
        pattern => format!("never print {pattern}").parse(),
    }
}

fn limit(text: &str) -> Result<Limit, String> {
    /// Less is within what an ordinary request costs.
    const LEAST: (u64, u64) = (4 << 20, 10_000_000);
    let nanoseconds = || u64::try_from(units::duration(text).ok()?.as_nanos()).ok();
    let limit = match text.trim().ends_with('s') {
        true => nanoseconds().filter(|&it| it >= LEAST.1).map(|it| Limit::Fuel(it / FUEL_COST)),
        false => units::size(text).ok().filter(|&it| it >= LEAST.0).map(Limit::Memory),
    };
    limit.ok_or_else(|| "give a size of 4M or more, or a time of 10ms or more, in ms or s".into())
}

impl CheckOptions {
    pub fn apply(&self, target: &mut Target) -> anyhow::Result<()> {
        let secrets = Secrets::of(target);
        let Target { checks, variables, .. } = target;
        for rule in self.rule.iter().chain(&self.fail_on_output) {
            let text = rule.to_string().into_bytes();
            ensure!(
                secrets.hide(&text) == text,
                "a rule is stored with its findings, and one holds a secret from the target's \
                 environment or arguments; match only a few of its characters, or its form"
            );
            if checks.rules.contains(rule) {
                continue;
            } else if let Ban::Outside { variable, .. } = &rule.ban {
                variables.add.push(variable.clone());
            }
            checks.rules.push(rule.clone());
        }
        for limit in &self.amplification_limit {
            match *limit {
                Limit::Memory(bytes) => checks.amplification.memory = bytes,
                Limit::Fuel(fuel) => checks.amplification.fuel = fuel,
            }
        }
        Ok(())
    }
}

/// What `--without` can name.
#[derive(Clone, Copy)]
pub enum Part {
    Technique(Technique),
    Check(Check),
}

impl FromStr for Part {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let unknown =
            |error: UnknownTechnique| format!("{error}, or the checks {}", Check::names());
        name.trim()
            .parse()
            .map(Self::Check)
            .or_else(|_| name.parse().map(Self::Technique).map_err(unknown))
    }
}
