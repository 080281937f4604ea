//! The options that choose which flights are mutated.

use clap::{Args, ValueEnum};
use statewalk_search::{Progress, Schedule, StageOptions};

#[derive(Args, Clone, Copy)]
#[command(next_help_heading = "Stages")]
pub struct StageChoices {
    /// Mutate only this step of each conversation, counted from 1
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=10_000))]
    pub stage: Option<u16>,
    /// How the next stage is chosen
    #[arg(long, value_enum, default_value_t, conflicts_with = "stage")]
    schedule: ScheduleName,
    /// What a mutant must raise for the search to progress with it at once
    #[arg(long, value_enum, value_name = "MEASURE", default_value_t, conflicts_with = "stage")]
    progress: ProgressName,
}

#[derive(Clone, Copy, Default, ValueEnum)]
enum ScheduleName {
    #[default]
    Yield,
    DepthFirst,
    RoundRobin,
    Uniform,
}

#[derive(Clone, Copy, Default, ValueEnum)]
enum ProgressName {
    #[default]
    Flights,
    StateDepth,
    ResponseSize,
    Reported,
}

impl StageChoices {
    pub fn options(self) -> StageOptions {
        let schedule = match self.schedule {
            ScheduleName::Yield => Schedule::Yield,
            ScheduleName::DepthFirst => Schedule::DepthFirst,
            ScheduleName::RoundRobin => Schedule::RoundRobin,
            ScheduleName::Uniform => Schedule::Uniform,
        };
        let progress = match self.progress {
            ProgressName::Flights => Progress::Flights,
            ProgressName::StateDepth => Progress::Depth,
            ProgressName::ResponseSize => Progress::Response,
            ProgressName::Reported => Progress::Reported,
        };
        StageOptions { schedule, progress, pinned: self.stage.map(|stage| usize::from(stage) - 1) }
    }
}
