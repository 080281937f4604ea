//! A target that has started in a worker, and what all tasks do with it.

pub mod diagnosis;
mod names;
pub(crate) mod reading;
mod slow_steps;
pub mod stability;
pub mod surroundings;

use std::collections::HashSet;
use std::path::PathBuf;
use std::rc::Rc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use statewalk_campaign::Secrets;
use statewalk_conversation::{Conversation, Step};
use statewalk_model::text::quoted;
use statewalk_model::{ModuleCounts, Outcome, Role, Run, RunOptions, Target};
use statewalk_runner::{Reshaping, Runner, StartError};
use statewalk_search::reshape;
use statewalk_symbols::{Evidence, Inventory, Triage, build_of};

use crate::board::Board;
use crate::outbox;
pub use names::warn_of_selection;

/// A target that has started, and what every task needs beside it.
pub struct Session {
    pub target: Target,
    pub runner: Runner,
    pub triage: Triage,
    pub board: Board,
    pub secrets: Rc<Secrets>,
}

impl Session {
    /// This may execute the worker again, so nothing must be sent before it.
    pub fn start(target: Target, board: Board, secrets: Rc<Secrets>) -> Result<Self> {
        let mut triage = Triage::new(&target.directory);
        let mut runner = Runner::start(&target)
            .map_err(|error| anyhow!(diagnosis::failed_start(&error, &target, &mut triage)))?;
        runner
            .set_reshaping(Reshaping { lowered: reshape::lowered, shortened: reshape::shortened });
        Ok(Self { target, runner, triage, board, secrets })
    }

    /// The build of the program, and of the libraries with coverage that it starts with.
    pub fn build(&self) -> String {
        let program = self.runner.startup().program.as_path();
        let modules = self.runner.edges_by_module().filter_map(|(path, _)| path);
        let paths = [program].into_iter().chain(modules.filter(|&path| path != program));
        let files: Vec<_> = paths.map(|path| self.runner.lasting_path(path)).collect();
        build_of(files.iter().map(AsRef::as_ref))
    }

    /// The words of the modules with coverage that are not among the `known`, which they join.
    pub fn new_words(&self, known: &mut HashSet<PathBuf>) -> Vec<Vec<u8>> {
        let paths = self.runner.edges_by_module().filter_map(|(path, _)| path);
        let new = paths.filter(|&path| !known.contains(path) && known.insert(path.into()));
        new.flat_map(statewalk_instrument::words_of).collect()
    }

    /// Whether some module with coverage has a symbol called `name`, or any string that ends so.
    pub fn has_name(&self, name: &str) -> bool {
        let paths = self.runner.edges_by_module().filter_map(|(path, _)| path);
        let mut files = paths.filter_map(|path| std::fs::read(self.runner.lasting_path(path)).ok());
        files.any(|bytes| memchr::memmem::find(&bytes, format!("{name}\0").as_bytes()).is_some())
    }

    /// A count for each edge, divided among the programs and libraries.
    pub fn by_module(&self, mut counts: Vec<u32>) -> Vec<ModuleCounts> {
        counts.resize(self.runner.edge_count(), 0);
        let mut counts = counts.into_iter();
        let modules = self.runner.edges_by_module().map(|(path, edges)| ModuleCounts {
            path: path.map_or("unknown code".into(), |path| path.to_string_lossy().as_ref().into()),
            counts: counts.by_ref().take(edges).collect(),
        });
        modules.collect()
    }

    /// What the last run left behind, if it failed.
    pub fn evidence(&mut self) -> Option<Evidence> {
        self.runner.finish_report();
        let run = self.runner.last_run();
        let Outcome::Failed(failure) = run.outcome else { return None };
        Some(Evidence::new(failure, run.report.clone(), || self.runner.post_mortem()))
    }

    /// Plays each of `corpus` from the first snapshot, and returns how many failed.
    pub fn play_each(
        &mut self,
        corpus: &[Conversation],
        mut take: impl FnMut(&Run),
    ) -> Result<u64> {
        self.allow_slow_steps(corpus.iter());
        let start = self.runner.snapshot(&[]).context("the target has no first snapshot")?;
        let (mut failures, warning) = (0, std::sync::Once::new());
        for (done, Conversation { steps }) in (1..).zip(corpus) {
            self.board.set_running(steps);
            let run = self.runner.run(&start, steps, RunOptions::default());
            failures += u64::from(matches!(run.outcome, Outcome::Failed(_)));
            if run.has_failed_start() {
                warning.call_once(|| outbox::warn(diagnosis::FAILED_VARIANT));
            }
            take(run);
            outbox::progress(done);
        }
        Ok(failures)
    }

    /// The triage, which reads the files that the target has loaded by now.
    pub fn triage(&mut self) -> &mut Triage {
        self.triage.follow(self.runner.code_files().map(|file| &**file));
        &mut self.triage
    }

    pub fn inventory(&mut self) -> Inventory {
        let modules = self.runner.startup().modules.clone();
        self.triage().inventory(&modules)
    }

    /// Fails if a program or library has been written to in place, which changes the running code.
    pub fn require_intact_code(&self) -> Result<()> {
        let Some(file) = self.runner.code_files().find(|file| file.is_overwritten()) else {
            return Ok(());
        };
        bail!(
            "{} was overwritten while it ran\n\
             Run the same command again to carry on with it. Remove such a file before you copy \
             another onto its name.",
            quoted(file.path())
        )
    }

    /// Whether flights come from a peer or a harness.
    pub fn is_live(&self) -> bool {
        self.target.peer.is_some() || self.runner.startup().role == Role::Harness
    }

    /// Fails if some of `steps` need a peer that is not there.
    pub fn require_peer<'a>(&self, mut steps: impl Iterator<Item = &'a Step>) -> Result<()> {
        let advice = "a conversation forwards live flights; add `--peer 'COMMAND'`";
        ensure!(self.is_live() || !steps.any(Step::is_live), advice);
        Ok(())
    }

    pub fn run_fresh(
        &mut self,
        steps: &[Step],
        options: RunOptions,
        detailed: bool,
    ) -> Result<&Run> {
        self.board.set_running(steps);
        let played = self.runner.run_fresh(steps, options, detailed);
        played.map_err(|error| failed_restart(&error, &self.target, &mut self.triage))
    }

    pub fn run_detailed(&mut self, steps: &[Step], options: RunOptions) -> Result<&Run> {
        self.board.set_running(steps);
        let played = self.runner.run_detailed(steps, options);
        played.map_err(|error| failed_restart(&error, &self.target, &mut self.triage))
    }
}

fn failed_restart(error: &StartError, target: &Target, triage: &mut Triage) -> anyhow::Error {
    let why = diagnosis::failed_start(error, target, triage);
    anyhow!("the target no longer starts; have its files changed?\n{why}")
}
