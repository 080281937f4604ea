//! `--against`: another build or implementation to compare the target with.

use anyhow::{Context, Result, anyhow, ensure};
use clap::Args;
use statewalk_campaign::Counterpart;
use statewalk_model::text::quoted;
use statewalk_model::{Target, compile_pattern};

use super::shell_words;

#[derive(Args)]
#[command(next_help_heading = "Comparing")]
pub struct AgainstOptions {
    /// Another build or implementation, as it would be typed in a shell; what it answers otherwise is a lead
    #[arg(long, value_name = "COMMAND", value_parser = command)]
    against: Option<Words>,
    /// Text that the two may send otherwise, as a regular expression. It may be repeated
    #[arg(long, value_name = "PATTERN", value_parser = mask)]
    mask: Vec<String>,
    /// Make each difference a finding of the kind `difference`, which sets the exit status
    #[arg(long)]
    fail_on_difference: bool,
}

#[derive(Clone)]
struct Words(Vec<String>);

fn command(text: &str) -> Result<Words, String> {
    shell_words(text, "").map(Words)
}

fn mask(pattern: &str) -> Result<String, String> {
    compile_pattern(pattern).map(|_| pattern.into())
}

impl AgainstOptions {
    /// Whether anything is said of how to compare.
    pub fn is_used(&self) -> bool {
        self.fail_on_difference || !self.mask.is_empty()
    }

    /// The counterpart of `target`: the one that was typed, or else the one that a difference was `saved` with.
    pub fn counterpart(
        &self,
        target: &Target,
        saved: Option<Counterpart>,
    ) -> Result<Option<Counterpart>> {
        let mut counterpart = saved.unwrap_or_default();
        counterpart.command = self.against.clone().map_or(counterpart.command, |it| it.0);
        if counterpart.command.is_empty() {
            return Ok(None);
        }
        let program = counterpart
            .beside(target)
            .program()
            .map_err(|why| anyhow!(why))
            .context("--against")?;
        ensure!(
            target.directory.join(&program).is_file(),
            "--against: there is no program {}; build it, or correct its path",
            quoted(&program)
        );
        counterpart.masks.extend_from_slice(&self.mask);
        counterpart.is_strict = self.fail_on_difference;
        Ok(Some(counterpart))
    }
}
