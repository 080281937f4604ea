//! The command line: options, configuration, commands and the terminal.

mod cli;
mod commands;
mod config;
mod options;
mod output;
mod view;

use std::process::ExitCode;

use cli::Command;
use commands::{COULD_NOT_RUN, FOUND};

#[global_allocator]
static ALLOCATOR: statewalk_machine::Allocator = statewalk_machine::Allocator;

fn main() -> ExitCode {
    let verdict = |found| if found { FOUND } else { 0 };
    let command = match config::parse() {
        Ok(cli) => cli.command,
        Err(error) => return ExitCode::from(failure(error)),
    };
    let status = match command {
        Command::Init(args) => commands::init(&args).map(|()| 0),
        Command::Build(args) => commands::build(&args),
        Command::Check(args) => commands::check(&args).map(verdict),
        Command::Run(args) => commands::run(&args).map(verdict),
        Command::Record(args) => commands::record(&args).map(verdict),
        Command::Import(args) => commands::import(&args).map(|()| 0),
        Command::Export(args) => commands::export(&args).map(|()| 0),
        Command::Status(args) => commands::status(&args).map(|()| 0),
        Command::Report(args) => commands::report(&args).map(|()| 0),
        Command::Replay(args) => commands::replay(&args).map(verdict),
        Command::Minimize(args) => commands::minimize(&args).map(|()| 0),
        Command::States(args) => commands::states(&args).map(|()| 0),
        Command::Coverage(args) => commands::coverage(&args).map(|()| 0),
        Command::Header => Ok(commands::header()),
        Command::Aflnet(args) => commands::aflnet(*args).map(verdict),
        Command::Completions(args) => commands::completions(&args, &config::command()).map(|()| 0),
        Command::Man(args) => commands::man(&args, config::command()).map(|()| 0),
        Command::Native { parent } => statewalk_native::main(parent).map(|()| 0),
        Command::Worker { board, parent } => {
            statewalk_engine::worker_main(board, parent).map(|()| 0)
        }
    };
    let status = status.and_then(|status| output::confirm().map(|()| status));
    ExitCode::from(status.unwrap_or_else(failure))
}

fn failure(error: anyhow::Error) -> u8 {
    output::error(&format!("{error:#}"));
    COULD_NOT_RUN
}
