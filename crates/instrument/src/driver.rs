//! Starts the real compiler.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::process::{Command, ExitStatus, Output, Stdio};

use tempfile::NamedTempFile;

use crate::compiler::{Compiler, Language};
use crate::invocation::Invocation;
use crate::{Error, response};

pub(crate) struct Driver<'a> {
    pub compiler: &'a Compiler,
    pub language: Language,
    use_response_file: bool,
    /// Whether what the compiler prints goes to the caller, and not to the user.
    keeps_output: bool,
    /// A copy of standard input, for a command that may run again.
    input: Option<NamedTempFile>,
}

impl<'a> Driver<'a> {
    pub fn new(compiler: &'a Compiler, language: Language, use_response_file: bool) -> Self {
        Self { compiler, language, use_response_file, keeps_output: false, input: None }
    }

    /// A driver that can run `invocation` several times, as it prints nothing and uses up no input.
    pub fn repeatable(&self, invocation: &Invocation) -> Result<Self, Error> {
        let copy = || {
            let mut file = NamedTempFile::new()?;
            io::copy(&mut io::stdin(), &mut file).map(|_| file)
        };
        let input = invocation.reads_standard_input().then(copy).transpose();
        let input = input.map_err(Error::io("copy standard input to", std::env::temp_dir()))?;
        Ok(Self { keeps_output: true, input, ..*self })
    }

    pub fn run<T>(
        &self,
        args: &[OsString],
        start: impl FnOnce(&mut Command) -> io::Result<T>,
    ) -> Result<T, Error> {
        let mut command = self.compiler.command(self.language);
        let file = self.use_response_file.then(|| response::write(args)).transpose()?;
        match &file {
            Some(file) => command.arg(OsString::from_iter(["@".as_ref(), file.path().as_os_str()])),
            None => command.args(args),
        };
        if self.keeps_output {
            // The linker's messages are to be read, so they must not be translated.
            command.env("LANGUAGE", "C");
        }
        if let Some(input) = &self.input {
            command.stdin(File::open(input).map_err(Error::io("read", input))?);
        }
        start(&mut command).map_err(Error::io("run", self.compiler.driver(self.language)))
    }

    /// Runs a command whose messages are for the user. Only a repeatable driver gives them back.
    pub fn finish(&self, args: &[OsString]) -> Result<Output, Error> {
        if !self.keeps_output {
            let status = self.run(args, Command::status)?;
            return Ok(Output { status, stdout: Vec::new(), stderr: Vec::new() });
        }
        let color = io::stderr().is_terminal().then(|| "-fdiagnostics-color=always".into());
        self.run(&[color.as_slice(), args].concat(), Command::output)
    }

    /// Treats `output` as [`finish`](Self::finish) would have.
    pub fn deliver(&self, mut output: Output) -> Output {
        if !self.keeps_output {
            let _ = io::stdout().write_all(&std::mem::take(&mut output.stdout));
            let _ = io::stderr().write_all(&std::mem::take(&mut output.stderr));
        }
        output
    }

    /// Links without instrumentation, or gives `None` if a library that has it is in the way.
    pub fn link_plain(&self, args: &[OsString]) -> Result<Option<ExitStatus>, Error> {
        let output = self.run(args, |command| {
            command.stdin(Stdio::inherit()).stdout(Stdio::inherit()).output()
        })?;
        let errors = String::from_utf8_lossy(&output.stderr);
        let runtimes = ["__sanitizer_cov_", "__asan_", "__msan_", "__ubsan_", "__statewalk_"];
        if !output.status.success() && runtimes.iter().any(|prefix| errors.contains(prefix)) {
            return Ok(None);
        }
        let _ = io::stderr().write_all(&output.stderr);
        Ok(Some(output.status))
    }
}
