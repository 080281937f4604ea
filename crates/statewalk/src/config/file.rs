//! Reads a configuration file into the arguments that it stands for.

use std::any::TypeId;
use std::error::Error as _;
use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::{Arg, ArgAction, Command};
use statewalk_conversation::decode_text;
use statewalk_model::text::quoted;
use toml::Spanned;
use toml::de::{DeString, DeTable, DeValue};

use super::keys::{self, MAIN_COMMAND};
use crate::ignore;
use crate::output;

const MOST_BYTES: u64 = 1 << 20;
const PLACEMENT: &str = "PATH=HOSTFILE";

/// One key of the file.
pub struct Setting<'a> {
    /// The command whose table it is in, or none at the top of the file.
    pub table: Option<&'a Command>,
    pub arg: &'a Arg,
    /// None for a flag that is on. A flag that is off has an empty list.
    pub values: Option<Vec<OsString>>,
}

/// Checks the whole file, so that a slip shows at once and not when its command is first used.
pub fn read<'a>(path: &Path, root: &'a Command) -> Result<Vec<Setting<'a>>> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MOST_BYTES + 1).read_to_end(&mut bytes))
        .with_context(|| format!("cannot read {}", quoted(path)))?;
    ensure!(bytes.len() as u64 <= MOST_BYTES, "{} is larger than 1 MiB", quoted(path));
    let text =
        String::from_utf8_lossy(&decode_text(&bytes)).replace("\r\n", "\n").replace('\r', "\n");
    let mut reader = Reader { path, text: &text, root, settings: Vec::new() };
    let top = DeTable::parse(&text).map_err(|error| {
        let at = error.span().map_or(0, |span| span.start);
        let line = text.lines().nth(reader.line(at) - 1).unwrap_or_default();
        let excerpt: String = line.trim().chars().take(100).collect();
        let why = match line.chars().find(|c| c.is_whitespace() && !c.is_ascii()) {
            Some(blank) => {
                format!("{}; U+{:04X} only looks like a space", error.message(), blank as u32)
            }
            None => error.message().into(),
        };
        reader.locate(at, anyhow!("this is not TOML: {why}\n    {excerpt}"))
    })?;
    reader.table(top.get_ref(), None)?;
    if reader.settings.is_empty() {
        output::warning(&format!("{} holds no settings", quoted(path)));
    }
    Ok(reader.settings)
}

struct Reader<'a, 'file> {
    path: &'file Path,
    text: &'file str,
    root: &'a Command,
    settings: Vec<Setting<'a>>,
}

impl<'a> Reader<'a, '_> {
    fn line(&self, at: usize) -> usize {
        1 + self.text.bytes().take(at).filter(|&byte| byte == b'\n').count()
    }

    fn locate(&self, at: usize, error: anyhow::Error) -> anyhow::Error {
        error.context(format!("{}, line {}", quoted(self.path), self.line(at)))
    }

    fn table(&mut self, entries: &DeTable, table: Option<&'a Command>) -> Result<()> {
        let mut entries: Vec<_> = entries.iter().collect();
        entries.sort_by_key(|(key, _)| key.span().start);
        for (key, value) in entries {
            let at = key.span().start;
            match value.get_ref() {
                DeValue::Table(inner) if table.is_none() => {
                    let command = keys::table(self.root, key.get_ref());
                    self.table(inner, Some(command.map_err(|error| self.locate(at, error))?))?;
                }
                value => self.entry(key, value, table).map_err(|error| self.locate(at, error))?,
            }
        }
        Ok(())
    }

    fn entry(
        &mut self,
        key: &Spanned<DeString>,
        value: &DeValue,
        table: Option<&'a Command>,
    ) -> Result<()> {
        let name = table.map_or(MAIN_COMMAND, Command::get_name);
        let arg = keys::find(self.root, name, key.get_ref())?;
        let key = keys::name(arg);
        let is_same = |old: &Setting| {
            old.arg == arg && old.table.map(Command::get_name) == table.map(Command::get_name)
        };
        ensure!(!self.settings.iter().any(is_same), "`{key}` is given twice; keep one");
        let folder = self.path.parent().unwrap_or(Path::new(""));
        let values = values(arg, value, folder).with_context(|| format!("`{key}`"))?;
        self.settings.push(Setting { table, arg, values });
        Ok(())
    }
}

fn values(arg: &Arg, value: &DeValue, folder: &Path) -> Result<Option<Vec<OsString>>> {
    let takes_values = arg.get_action().takes_values();
    let may_be_bare = !takes_values || arg.get_num_args().is_some_and(|n| n.min_values() == 0);
    let is_list = matches!(arg.get_action(), ArgAction::Append);
    let texts = match value {
        DeValue::Boolean(on) if may_be_bare && !arg.is_positional() => {
            return Ok((!on).then(Vec::new));
        }
        _ if !takes_values => bail!("write true or false, without quotes"),
        DeValue::String(line) if arg.is_last_set() => {
            crate::cli::shell_words(line, "").map_err(|why| anyhow!(why))?
        }
        DeValue::Array(items) if is_list => {
            items.iter().map(|item| scalar(item.get_ref())).collect::<Result<_>>()?
        }
        DeValue::Array(_) => bail!("give one value, not a list"),
        value => vec![scalar(value)?],
    };
    if arg.is_last_set() {
        ensure!(texts.first().is_some_and(|program| !program.is_empty()), "name a program");
        return Ok(Some(texts.into_iter().map(OsString::from).collect()));
    }
    texts.iter().try_for_each(|text| check(arg, text))?;
    Ok(Some(texts.iter().map(|text| rebase(arg, text, folder)).collect()))
}

fn scalar(value: &DeValue) -> Result<String> {
    match value {
        DeValue::String(text) if text.contains([char::REPLACEMENT_CHARACTER, '\0']) => {
            bail!("it holds bytes that are not text; save the file as UTF-8")
        }
        DeValue::String(text) => Ok(text.to_string()),
        DeValue::Integer(number) => Ok(i128::from_str_radix(number.as_str(), number.radix())
            .context("the number is too large")?
            .to_string()),
        DeValue::Datetime(date) => Ok(date.to_string()),
        DeValue::Float(number) => Ok(number.as_str().into()),
        other => bail!("give text in quotes or a number, not this {}", other.type_str()),
    }
}

/// Asks the option's own parser now, while the line is known.
fn check(arg: &Arg, text: &str) -> Result<()> {
    ensure!(!text.trim().is_empty(), "it is empty; give a value, or remove the line");
    let alone = Arg::new("value")
        .long("value")
        .value_parser(arg.get_value_parser().clone())
        .value_delimiter(arg.get_value_delimiter())
        .ignore_case(arg.is_ignore_case_set());
    let parser = Command::new("check").no_binary_name(true).arg(alone);
    let Err(error) = parser.try_get_matches_from([format!("--value={text}")]) else {
        return Ok(());
    };
    let choices = arg.get_possible_values();
    let choices: Vec<_> = choices.iter().map(|choice| choice.get_name()).collect();
    match error.source() {
        Some(why) => bail!("{text:?} will not do: {why}"),
        None if choices.is_empty() => bail!("{text:?} will not do: {}", error.kind()),
        None => bail!("{text:?} will not do: choose among {}", choices.join(", ")),
    }
}

pub fn is_path(arg: &Arg) -> bool {
    arg.get_value_parser().type_id() == TypeId::of::<PathBuf>()
}

/// Makes a path that counts from the file's folder count from the current one.
fn rebase(arg: &Arg, text: &str, folder: &Path) -> OsString {
    let locate = |path: &str| match (path.strip_prefix("~/"), std::env::home_dir()) {
        (Some(rest), Some(home)) => home.join(rest),
        _ => folder.join(path),
    };
    let is_placement = arg.get_value_names().is_some_and(|names| names == [PLACEMENT]);
    // Such as NAMES|FILE, which its command tells apart in the same way.
    let may_be_file = arg.get_value_names().into_iter().flatten().any(|n| n.ends_with("|FILE"));
    match text.split_once('=') {
        Some((seen, host)) if is_placement && !host.is_empty() => {
            let mut both = OsString::from(format!("{seen}="));
            both.push(locate(host));
            both
        }
        _ if is_path(arg) || may_be_file && !text.is_empty() && ignore::is_read(&locate(text)) => {
            locate(text).into()
        }
        _ => text.into(),
    }
}
