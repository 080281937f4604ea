//! Compiles a crate from a rewritten copy, so that its enums are state variables.
//!
//! If anything fails, nothing of that is shown, and the crate is compiled as it is.

use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::{env, fs};

use super::mirror::Mirror;
use super::rewrite::rewrite;

/// Beside a library, a file with this ending lists the enums that have the method for logging.
const LIST: &str = "statewalk-enums";

/// What rustc is asked to compile.
pub(super) struct Crate<'a> {
    /// The wrapper's arguments, and where the root file is among them.
    command: &'a [OsString],
    root: usize,
    pub name: &'a str,
    /// The file in which rustc lists what it has read, and for a library that of its enums.
    dependencies: PathBuf,
    list: Option<PathBuf>,
}

impl<'a> Crate<'a> {
    /// There is none for a package from a registry or from git, which Cargo marks by capping its
    /// lints. The enums of a runtime such as tokio would drown the server's own.
    pub fn of(command: &'a [OsString]) -> Option<Self> {
        let is_foreign = values(command, "--cap-lints").next().is_some();
        if is_foreign && env::var_os("CARGO_PRIMARY_PACKAGE").is_none() {
            return None;
        }
        let is_root = |arg: &OsString| {
            Path::new(arg).extension().is_some_and(|it| it == "rs") && Path::new(arg).is_file()
        };
        let (name, folder) =
            (values(command, "--crate-name").next()?, values(command, "--out-dir").next()?);
        let extra = values(command, "-C")
            .find_map(|it| it.strip_prefix("extra-filename="))
            .unwrap_or_default();
        let is_library =
            values(command, "--crate-type").any(|it| ["lib", "rlib", "dylib"].contains(&it));
        Some(Self {
            command,
            root: command.iter().position(is_root)?,
            name,
            dependencies: Path::new(folder).join(format!("{name}{extra}.d")),
            list: is_library.then(|| Path::new(folder).join(format!("lib{name}{extra}.{LIST}"))),
        })
    }

    /// The enums of the libraries that it uses.
    fn foreign_enums(&self) -> Vec<String> {
        let libraries = values(self.command, "--extern").filter_map(|it| it.split_once('='));
        let lists = libraries
            .flat_map(|(_, path)| fs::read_to_string(Path::new(path).with_extension(LIST)));
        let mut enums: Vec<_> =
            lists.flat_map(|list| list.lines().map(String::from).collect::<Vec<_>>()).collect();
        enums.sort();
        enums.dedup();
        enums
    }

    /// `rustc` makes the command for some arguments. There is no status if the crate has nothing
    /// to log. An error says why it was not compiled.
    pub fn compile(
        &self,
        rustc: impl Fn(&[OsString]) -> Command,
    ) -> io::Result<Option<ExitStatus>> {
        if let Some(stale) = &self.list {
            let _ = fs::remove_file(stale);
        }
        let root = Path::new(&self.command[self.root]);
        let Some(rewritten) = rewrite(root, self.name, self.list.is_some(), self.foreign_enums())
        else {
            return Ok(None);
        };
        let mirror = Mirror::new(&rewritten.files)?;
        // Panics and debug information name each file as they would have. The last match counts.
        let mut renamings = vec![(mirror.root().to_owned(), "/")];
        renamings.extend(root.is_relative().then_some((mirror.image(&env::current_dir()?), "")));
        // The inserted code is `unsafe`, and would set off many another lint.
        let mut own = vec!["--cap-lints=allow".into(), mirror.image(&root.canonicalize()?).into()];
        own.extend(renamings.iter().map(|(from, to)| {
            [OsStr::new("--remap-path-prefix="), from.as_os_str(), "=".as_ref(), to.as_ref()]
                .into_iter()
                .collect::<OsString>()
        }));
        let mut command = self.command.to_vec();
        command.splice(self.root..=self.root, own);

        let output = rustc(&command).output()?;
        if !output.status.success() {
            return Err(io::Error::other("it does not compile with its assignments logged"));
        }
        // Cargo must watch the user's files. It reads this once it has rustc's messages.
        if let Ok(text) = fs::read_to_string(&self.dependencies) {
            let images = renamings
                .iter()
                .rev()
                .map(|(from, to)| (format!("{}/", from.display()).replace(' ', "\\ "), to));
            fs::write(
                &self.dependencies,
                images.fold(text, |text, (from, to)| text.replace(&from, to)),
            )?;
        }
        if let Some(list) = &self.list {
            fs::write(list, rewritten.enums.join("\n"))?;
        }
        let _ = (io::stdout().write_all(&output.stdout), io::stderr().write_all(&output.stderr));
        Ok(Some(output.status))
    }
}

/// The word after each `option`.
pub(super) fn values<'a>(args: &'a [OsString], option: &'a str) -> impl Iterator<Item = &'a str> {
    args.windows(2).filter(move |pair| pair[0] == option).filter_map(|pair| pair[1].to_str())
}
