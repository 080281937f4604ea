//! The options that choose other configurations to fuzz.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Args;
use statewalk_campaign::may_store;
use statewalk_engine::tasks::fuzz::VariantOptions;
use statewalk_model::text::quoted;
use statewalk_model::{Setting, Target, Variant};

use super::shell_words;

const ARGUMENTS: &str = "arguments";

#[derive(Args)]
#[command(next_help_heading = "Variants")]
pub struct VariantChoices {
    /// Also fuzz with settings added to and changed in this configuration file, or in the arguments
    #[arg(long, value_name = "arguments|FILE")]
    pub vary: Vec<OsString>,
    /// Learn settings from this sample file, or those in this folder [default: the program's source tree]
    #[arg(long, value_name = "PATH")]
    vary_from: Vec<PathBuf>,
    /// Also fuzz with these variables and arguments, as in 'MODE=proxy -c other.conf'
    #[arg(long, value_name = "WORDS", allow_hyphen_values = true, value_parser = words)]
    variant: Vec<Words>,
    /// Never add, change or remove the setting with this name
    #[arg(long, value_name = "NAME", allow_hyphen_values = true, value_delimiter = ',', value_parser = rule)]
    pin: Vec<String>,
    /// Never try a setting with these words, such as `include_shell` or `debug on`
    #[arg(long, value_name = "WORDS", allow_hyphen_values = true, value_delimiter = ',', value_parser = rule)]
    forbid: Vec<String>,
}

#[derive(Clone)]
struct Words(Vec<String>);

fn words(text: &str) -> Result<Words, String> {
    match shell_words(text, "") {
        Err(_) if text.trim().is_empty() => {
            Err("it is empty; give variables, arguments or both".into())
        }
        words => words.map(Words),
    }
}

fn rule(text: &str) -> Result<String, String> {
    let has_word = text.contains(|it: char| it.is_ascii_alphanumeric());
    has_word.then(|| text.into()).ok_or("give the name of a setting or an option".into())
}

impl VariantChoices {
    pub fn options(&self, target: &Target) -> Result<VariantOptions> {
        let located = |option: &str, path: &Path| -> Result<OsString> {
            let real = path.canonicalize();
            Ok(real
                .with_context(|| format!("cannot read {}; correct --{option}", quoted(path)))?
                .into())
        };
        let mut files = Vec::new();
        for path in self.vary.iter().filter(|path| *path != ARGUMENTS).map(Path::new) {
            let placed = target.placement(path);
            let beside_target = target.directory.join(path);
            let path = match placed {
                Some(file) => &file.source,
                None if !path.exists() && beside_target.exists() => &beside_target,
                None => path,
            };
            let path = located("vary, which takes a file or `arguments`", path)?;
            files.extend((!files.contains(&path)).then_some(path));
        }
        ensure!(
            self.vary_from.is_empty() || !files.is_empty(),
            "--vary-from needs a file to vary; add --vary FILE"
        );
        Ok(VariantOptions {
            files,
            has_arguments: self.vary.iter().any(|path| path == ARGUMENTS),
            sources: self
                .vary_from
                .iter()
                .map(|it| located("vary-from", it))
                .collect::<Result<_>>()?,
            given: self.variant.iter().map(|it| variant(&it.0, target)).collect::<Result<_>>()?,
            pinned: self.pin.clone(),
            forbidden: self.forbid.clone(),
        })
    }
}

/// Variables come first, as in a shell. The program may be named before its arguments.
fn variant(words: &[String], target: &Target) -> Result<Variant> {
    let is_name = |name: &str| {
        !name.is_empty() && name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_')
    };
    let variables: Vec<_> =
        words.iter().map_while(|it| it.split_once('=').filter(|it| is_name(it.0))).collect();
    let rest = &words[variables.len()..];
    let names_program = rest.first().is_some_and(|first| **first == *target.command[0]);
    let arguments = &rest[names_program.into()..];
    let values =
        arguments.iter().enumerate().filter_map(|(index, word)| match word.split_once('=') {
            _ if target.command.iter().any(|usual| usual == &**word) => None,
            Some(pair) => Some(pair),
            None if word.starts_with("--") => None,
            None if word.starts_with('-') => word.split_at_checked(2),
            None => Some((index.checked_sub(1).map_or("", |it| &*arguments[it]), &**word)),
        });
    for (name, value) in variables.iter().copied().chain(values) {
        // No secret is as short as `on` or `yes`.
        const SHORTEST_SECRET: usize = 4;
        ensure!(
            value.len() < SHORTEST_SECRET
                || ["true", "false"].contains(&value)
                || may_store(name.as_ref(), value.as_ref(), &target.directory),
            "a variant is stored with its conversations, and the value after `{name}` in one looks \
             secret; put that value in a file, or give it to all variants in the usual command"
        );
    }
    let variable =
        |(name, value): (&str, &str)| Setting::Variable { name: name.into(), value: value.into() };
    let mut settings: Vec<_> = variables.into_iter().map(variable).collect();
    if !rest.is_empty() {
        settings
            .push(Setting::Command(arguments.iter().map(|word| word.as_bytes().into()).collect()));
    }
    Ok(Variant { settings })
}
