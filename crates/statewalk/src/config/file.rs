//! Reads and checks a configuration file.

use std::any::TypeId;
use std::collections::HashMap;
use std::error::Error as _;
use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::{Arg, ArgAction, Command};
use statewalk_conversation::decode_text;
use statewalk_model::text::quoted;
use toml::de::{DeTable, DeValue};

use super::keys::{self, MAIN_COMMAND};
use crate::options::ignore;
use crate::output;

const MOST_BYTES: u64 = 1 << 20;
const PLACEMENT: &str = "PATH=HOSTFILE";

/// The content of a file.
pub struct Config {
    pub path: PathBuf,
    /// The keys above the first table, which are options of `run`.
    pub top: Vec<Setting>,
    /// The keys in each command's table.
    pub tables: HashMap<String, Vec<Setting>>,
}

/// An option, and values that its parser accepts. A flag that is off has none.
#[derive(Clone)]
pub struct Setting {
    pub arg: Arg,
    pub values: Vec<OsString>,
}

impl Setting {
    pub fn key(&self) -> &str {
        keys::name(&self.arg)
    }
}

impl Config {
    /// Checks the whole file, so that a mistake shows before its command is first used.
    pub fn read(path: PathBuf, root: &Command) -> Result<Self> {
        let text = read_text(&path)?;
        let line = |at| 1 + text.bytes().take(at).filter(|&byte| byte == b'\n').count();
        let place = |at| format!("{}, line {}", quoted(&path), line(at));
        let top = DeTable::parse(&text).map_err(|error| {
            let at = error.span().map_or(0, |span| span.start);
            let line = text.lines().nth(line(at) - 1).unwrap_or_default();
            let excerpt: String = line.trim().chars().take(100).collect();
            let blank = line.chars().find(|c| c.is_whitespace() && !c.is_ascii());
            let hint = blank.map(|c| format!("; U+{:04X} only looks like a space", c as u32));
            let (why, hint) = (error.message(), hint.unwrap_or_default());
            anyhow!("{}: this is not TOML: {why}{hint}\n    {excerpt}", place(at))
        })?;
        let mut config = Self { path: path.clone(), top: Vec::new(), tables: HashMap::new() };
        for (at, name, value) in in_order(top.get_ref()) {
            if let DeValue::Table(table) = value {
                keys::check_table(root, name).with_context(|| place(at))?;
                for (at, key, value) in in_order(table) {
                    config.add(root, Some(name), key, value).with_context(|| place(at))?;
                }
            } else {
                config.add(root, None, name, value).with_context(|| place(at))?;
            }
        }
        if config.top.is_empty() && config.tables.is_empty() {
            output::warning(&format!("{} holds no settings", quoted(&path)));
        }
        Ok(config)
    }

    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(Path::new(""))
    }

    fn add(
        &mut self,
        root: &Command,
        table: Option<&str>,
        key: &str,
        value: &DeValue,
    ) -> Result<()> {
        let arg = keys::find(root, table.unwrap_or(MAIN_COMMAND), key)?;
        let key = keys::name(arg);
        let values = values(arg, value, self.folder()).with_context(|| format!("`{key}`"))?;
        let all = table.map_or(&mut self.top, |name| self.tables.entry(name.into()).or_default());
        ensure!(all.iter().all(|old| old.arg != *arg), "`{key}` is given twice; keep one");
        all.push(Setting { arg: arg.clone(), values });
        Ok(())
    }
}

fn read_text(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MOST_BYTES + 1).read_to_end(&mut bytes))
        .with_context(|| format!("cannot read {}", quoted(path)))?;
    ensure!(bytes.len() as u64 <= MOST_BYTES, "{} is larger than 1 MiB", quoted(path));
    Ok(String::from_utf8_lossy(&decode_text(&bytes)).replace("\r\n", "\n").replace('\r', "\n"))
}

/// Each entry's offset in the file, key and value.
fn in_order<'a>(table: &'a DeTable) -> Vec<(usize, &'a str, &'a DeValue<'a>)> {
    let entries = table.iter().map(|(key, it)| (key.span().start, &**key.get_ref(), it.get_ref()));
    let mut entries: Vec<_> = entries.collect();
    entries.sort_by_key(|&(at, ..)| at);
    entries
}

fn values(arg: &Arg, value: &DeValue, folder: &Path) -> Result<Vec<OsString>> {
    let is_flag = !arg.get_action().takes_values();
    let is_list = matches!(arg.get_action(), ArgAction::Append);
    let texts = match value {
        DeValue::Boolean(on) if is_flag => return Ok(Vec::from_iter(on.then(|| "true".into()))),
        _ if is_flag => bail!("write true or false, without quotes"),
        DeValue::String(line) if arg.is_last_set() => {
            crate::options::shell_words(line, "").map_err(|why| anyhow!(why))?
        }
        DeValue::Array(items) if is_list => {
            items.iter().map(|item| scalar(item.get_ref())).collect::<Result<_>>()?
        }
        DeValue::Array(_) => bail!("give one value, not a list"),
        value => vec![scalar(value)?],
    };
    if arg.is_last_set() {
        ensure!(texts.first().is_some_and(|program| !program.is_empty()), "name a program");
        return Ok(texts.into_iter().map(OsString::from).collect());
    }
    texts.iter().try_for_each(|text| check(arg, text))?;
    Ok(texts.iter().map(|text| rebase(arg, text, folder)).collect())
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
        .default_value(text.to_owned())
        .value_parser(arg.get_value_parser().clone())
        .value_delimiter(arg.get_value_delimiter())
        .ignore_case(arg.is_ignore_case_set());
    let Err(error) = Command::new("").arg(alone).try_get_matches_from([""]) else { return Ok(()) };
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
    // An option such as `--ignore NAMES|FILE` takes names or a file. Its value is a path only if
    // that file exists, which is also how the command itself decides.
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
