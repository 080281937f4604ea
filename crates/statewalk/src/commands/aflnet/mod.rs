//! `aflnet`: a campaign that is asked for, and laid out, as AFLNet's are.

mod arguments;
mod layout;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use statewalk_campaign::Campaign;
use statewalk_model::ResponseCodes;
use statewalk_model::text::quoted;

pub use arguments::AflnetArgs;

use crate::output;
use arguments::Memory;
use layout::Mirror;

pub fn aflnet(args: AflnetArgs) -> Result<bool> {
    let AflnetArgs { mut run, address, spoken, memory, instance, retired, .. } = args;
    let note = |text: &str| output::note(&format!("note: {text}"));
    ensure!(
        run.target.iter().all(|word| word != "@@"),
        "@@ stands for an input file, and statewalk sends its input to the target's socket; drop it"
    );
    retired.0.iter().for_each(|text| note(text));

    if let Some(protocol) = spoken {
        run.split.or_protocol(protocol);
    }
    let options = &mut run.options;
    options.listen = address.or(options.listen);
    options.variables.protocol = options.variables.protocol.or(spoken.map(ResponseCodes::Of));
    match memory {
        Some(Memory::Bytes(bytes)) => options.memory_limit = Some(bytes),
        Some(Memory::Unlimited) => {
            note("-m none is not needed: only memory that is written counts, and 2G are allowed");
        }
        None => {}
    }

    let resumes = run.seeds.extract_if(.., |path| path == Path::new("-")).count() > 0;
    if let Some(name) = instance {
        note("-M and -S are alike: each takes in the others' queues when it starts, and not later");
        run.seeds.extend(other_corpora(&run.out, &name));
        run.out.push(name);
    }
    check_folder(&run.out, resumes)?;

    let mut mirror = None;
    let found = super::run::run_with(&run, || mirror = Some(Mirror::start(&run.out)));
    let mirrored = mirror.map_or(Ok(()), Mirror::finish);
    found.and_then(|found| mirrored.map(|()| found))
}

fn check_folder(folder: &Path, resumes: bool) -> Result<()> {
    if Campaign::read_corpus(folder)?.is_some() {
        return Ok(());
    }
    let (name, queue) = (quoted(folder), folder.join(layout::REPLAYABLE_QUEUE));
    if queue.is_dir() {
        bail!(
            "{name} was written by AFLNet, and is left as it is; go on from it with -i {} and another -o",
            quoted(queue)
        );
    }
    ensure!(!resumes, "-i - resumes a campaign, and {name} holds none; give -i a folder of seeds");
    Ok(())
}

/// The corpora of the campaigns in `shared`, but for that of `own`.
fn other_corpora(shared: &Path, own: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(shared).into_iter().flatten().flatten();
    let corpus = |folder: PathBuf| {
        let saved = Campaign::read_corpus(&folder).ok()??;
        Some(saved.files.first()?.parent()?.to_owned())
    };
    let mut corpora: Vec<_> =
        entries.filter(|e| e.file_name() != own).filter_map(|e| corpus(e.path())).collect();
    corpora.sort();
    corpora
}
