//! Gets statewalk's options to the sanitizer of every process, whatever environment that was given.
//!
//! A sanitizer starts before libc, so it reads its options from `/proc/self/environ`. It gets a
//! version of that file with the options in it, and the program's own environment stays as it is.

use crate::REPORT_PATH;

/// The variables that hold the options, each as `NAME=value`.
#[derive(Debug, Default)]
pub struct SanitizerOptions(Vec<Vec<u8>>);

impl SanitizerOptions {
    /// The file that a sanitizer reads its options from.
    pub const PATH: &[u8] = b"/proc/self/environ";
    /// A sanitizer passes this mode to every `open`, even to read. Programs have no reason to.
    pub const MODE: u32 = 0o660;

    /// The variables of a first process that send reports to statewalk.
    pub fn among(environment: &[Vec<u8>]) -> Self {
        let log = format!("log_path={REPORT_PATH}");
        let is_ours =
            |variable: &&Vec<u8>| variable.windows(log.len()).any(|it| it == log.as_bytes());
        Self(environment.iter().filter(is_ours).cloned().collect())
    }

    /// What [`Self::PATH`] holds for the sanitizer of a process with this `environment`. Options
    /// that the process was given come first, so that ours override them.
    pub fn file(&self, environment: &[Vec<u8>]) -> Vec<u8> {
        let mut variables = environment.to_vec();
        for ours in &self.0 {
            let equals = ours.iter().position(|&byte| byte == b'=').map_or(0, |at| at + 1);
            let (name, value) = ours.split_at(equals);
            match variables.iter_mut().find(|variable| variable.starts_with(name)) {
                Some(given) if given == ours => {}
                Some(given) => given.extend([b":", value].concat()),
                None => variables.push(ours.clone()),
            }
        }
        // A sanitizer stops at an empty string, which a program that renames itself leaves behind.
        variables.retain(|variable| !variable.is_empty());
        variables.into_iter().flat_map(|variable| variable.into_iter().chain([0])).collect()
    }
}
