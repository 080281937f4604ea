//! Compiles the shim, once for each compiler.

use std::fs;
use std::path::PathBuf;

use crate::compiler::{Compiler, Language};
use crate::{Error, cache};

pub(crate) const SOURCE: &str = include_str!("shim.c");
const FOR_GCC: &str = include_str!("shim_gcc.c");
const HEADER: &str = include_str!("../include/statewalk.h");

/// Without `-fno-builtin`, clang would turn the shim's loops into calls that sanitizers intercept.
const FLAGS: [&str; 5] = ["-O2", "-fPIC", "-fno-builtin", "-fno-stack-protector", "-c"];

/// The functions of libc whose operands the shim logs.
pub(crate) const WRAPPED: [&str; 9] = [
    "memcmp",
    "bcmp",
    "strcmp",
    "strncmp",
    "strcasecmp",
    "strncasecmp",
    "strstr",
    "strcasestr",
    "memmem",
];

/// Two overloads of `std::string::compare`, which the shim replaces in order to log them.
pub(crate) const REPLACED: [&str; 2] = [
    "_ZNKSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE7compareEPKc",
    "_ZNKSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE7compareERKS4_",
];

/// The folder that holds `statewalk.h`.
pub(crate) fn include_folder() -> Result<PathBuf, Error> {
    let folder = cache::folder()?.join(format!("include-{}", cache::key(HEADER)));
    let header = folder.join("statewalk.h");
    if !header.exists() {
        fs::create_dir_all(&folder).map_err(Error::io("create", &folder))?;
        cache::write(&header, HEADER, 0o644)?;
    }
    Ok(folder)
}

/// The path of the shim's object file.
pub(crate) fn object(compiler: &Compiler) -> Result<PathBuf, Error> {
    compile(compiler, "shim", &[SOURCE, if compiler.is_gcc { FOR_GCC } else { "" }].concat())
}

/// The path of an object file of our own, which is compiled unless the cache has it.
pub(crate) fn compile(compiler: &Compiler, name: &str, source: &str) -> Result<PathBuf, Error> {
    let folder = cache::folder()?;
    let key = cache::key((source, HEADER, FLAGS, compiler.path(), compiler.modified()));
    let object = folder.join(format!("{name}-{key}.o"));
    if fs::metadata(&object).is_ok_and(|file| file.len() > 0) {
        return Ok(object);
    }

    // Parallel links may each get here. The rename lets none of them see half a file.
    let scratch = tempfile::tempdir_in(&folder).map_err(Error::io("write to", &folder))?;
    let file = format!("{name}.c");
    fs::write(scratch.path().join(&file), source).map_err(Error::io("write to", &folder))?;
    let output = (compiler
        .command(Language::C)
        .current_dir(&scratch)
        .args(FLAGS)
        .arg("-I")
        .arg(include_folder()?)
        .arg(file))
    .output()
    .map_err(Error::io("run", compiler.path()))?;
    if !output.status.success() {
        let output = String::from_utf8_lossy(&output.stderr).into_owned();
        return Err(Error::Shim { compiler: compiler.path().to_owned(), output });
    }
    fs::rename(scratch.path().join(format!("{name}.o")), &object)
        .map_err(Error::io("write", &object))?;
    Ok(object)
}

#[cfg(test)]
mod tests {
    use std::mem::offset_of;

    use super::*;
    use statewalk_model::abi::{self, Comparison, Control, LoggedState};

    #[test]
    fn the_shim_is_clean_c_and_agrees_with_the_abi() {
        let facts = [
            ("CALL", abi::CALL as usize),
            ("VERSION", abi::VERSION as usize),
            ("HELLO", abi::HELLO as usize),
            ("COUNTERS", abi::COUNTERS as usize),
            ("OUT_OF_FUEL", abi::OUT_OF_FUEL as usize),
            ("INTEGER", Comparison::INTEGER.into()),
            ("CONSTANT", Comparison::CONSTANT.into()),
            ("MEMORY", Comparison::MEMORY.into()),
            ("STRING", Comparison::STRING.into()),
            ("SEARCH", Comparison::SEARCH.into()),
            ("COMPARISON_CAPACITY", abi::COMPARISON_CAPACITY),
            ("OPERAND_CAPACITY", abi::OPERAND_CAPACITY),
            ("SITE_SLOTS", abi::SITE_SLOTS),
            ("sizeof(struct control)", size_of::<Control>()),
            ("offsetof(struct control, head.fuel)", offset_of!(Control, fuel)),
            (
                "offsetof(struct control, head.log_comparisons)",
                offset_of!(Control, log_comparisons),
            ),
            (
                "offsetof(struct control, head.comparison_count)",
                offset_of!(Control, comparison_count),
            ),
            ("offsetof(struct control, site_counts)", offset_of!(Control, site_counts)),
            ("offsetof(struct control, comparisons)", offset_of!(Control, comparisons)),
            ("ASSIGNED", LoggedState::ASSIGNED as usize),
            ("SGFUZZ", LoggedState::SGFUZZ as usize),
            ("offsetof(struct control, allowances)", offset_of!(Control, allowances)),
            ("offsetof(struct control, state_count)", offset_of!(Control, state_count)),
            ("offsetof(struct control, states)", offset_of!(Control, states)),
            ("offsetof(struct logged_state, value)", offset_of!(LoggedState, value)),
            ("offsetof(struct logged_state, source)", offset_of!(LoggedState, source)),
            ("sizeof(struct comparison)", size_of::<Comparison>()),
            ("offsetof(struct comparison, site)", offset_of!(Comparison, site)),
            ("offsetof(struct comparison, kind)", offset_of!(Comparison, kind)),
            ("offsetof(struct comparison, lengths)", offset_of!(Comparison, lengths)),
            ("offsetof(struct comparison, operands)", offset_of!(Comparison, operands)),
        ];
        let checks = facts.map(|(c, rust)| format!("_Static_assert({c} == {rust}, \"{c}\");\n"));
        let file = tempfile::Builder::new().suffix(".c").tempfile().unwrap();
        fs::write(&file, SOURCE.to_owned() + FOR_GCC + &checks.concat()).unwrap();
        let mut compiler =
            Compiler::find(false).unwrap_or_else(|error| panic!("{error}")).command(Language::C);
        compiler.args(["-Wall", "-Wextra", "-Werror", "-fsyntax-only"]).arg(file.path());
        let output = compiler.output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }
}
