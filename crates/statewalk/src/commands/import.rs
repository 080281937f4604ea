//! `import`: saves the conversations in captures and other files as seeds.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::saving::Saver;
use crate::options::split::SplitOptions;

#[derive(Args)]
#[command(mut_arg("capture_port", |port| port.visible_alias("port")))]
pub struct ImportArgs {
    /// Captures, raw or replayable seeds, text, or folders of them, such as AFLNet's output
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// The folder of seeds to add to
    #[arg(short, long, value_name = "SEEDS")]
    out: PathBuf,
    #[command(flatten)]
    split: SplitOptions,
}

pub fn import(args: &ImportArgs) -> Result<()> {
    let mut saver = Saver::new(&args.out, "");
    saver.each(&args.files, &args.split.options(None), |source| {
        let conversation = &source.found.conversation;
        let count = conversation.steps.iter().filter(|step| step.message().is_some()).count();
        let plural = if count == 1 { "" } else { "s" };
        let summary = format!("{count} message{plural}; {}", source.found.origin);
        Ok((conversation.to_string().into_bytes(), summary))
    })
}
