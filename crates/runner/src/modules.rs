//! Chooses the programs and libraries whose coverage comes from breakpoints.

use std::path::Path;

use statewalk_machine::ModuleChoice;
use statewalk_model::Covered;

/// A library that lies right in one of these serves many programs.
const SYSTEM_FOLDERS: [&str; 6] = [
    "/lib",
    "/lib64",
    "/lib/x86_64-linux-gnu",
    "/usr/lib",
    "/usr/lib64",
    "/usr/lib/x86_64-linux-gnu",
];
/// Where libc, PAM, OpenSSL and SASL keep their own plugins.
const SYSTEM_PLUGINS: [&str; 5] = ["gconv", "security", "engines-3", "ossl-modules", "sasl2"];
/// The runtimes of C and C++, wherever they lie, and what merely starts other programs.
#[rustfmt::skip]
const PLUMBING: [&str; 14] = [
    "ld", "libc", "libm", "libdl", "librt", "libpthread", "libgcc_s", "libstdc++", "libc++",
    "libasan", "sh", "dash", "bash", "env",
];
/// A shorter name is part of another by chance.
const SHORTEST_NAME: usize = 3;

/// The rule for a target that runs `program`, unless no module would pass it.
pub(crate) fn choice(
    covered: &Covered,
    program: &Path,
    is_instrumented: bool,
) -> Option<ModuleChoice> {
    if is_instrumented && covered.add.is_empty() {
        return None;
    }
    let (Covered { add, skip }, program) = (covered.clone(), file_name(program));
    Some(Box::new(move |path| {
        let is_in = |names: &[String]| names.iter().any(|name| Covered::names(name, path));
        !is_in(&skip) && (is_in(&add) || !is_instrumented && is_own(path, &program))
    }))
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into()
}

/// Whether the file at `path` looks like a part of the project that `program` is from.
fn is_own(path: &Path, program: &str) -> bool {
    let (name, folder) = (file_name(path), path.parent().unwrap_or(path));
    let stem = name.split(['.', '-']).next().unwrap_or_default();
    let is_library = name.contains(".so");
    if PLUMBING.contains(&if is_library { stem } else { &name }) {
        return false;
    }
    let bare = stem.trim_start_matches("lib").trim_end_matches(|c: char| c.is_ascii_digit());
    let is_namesake = bare.len().min(program.len()) >= SHORTEST_NAME
        && (program.contains(bare) || bare.starts_with(program));
    let is_systems =
        |folder: &Path| SYSTEM_FOLDERS.iter().any(|system| folder == Path::new(system));
    let is_plugin = SYSTEM_PLUGINS.iter().any(|name| folder.ends_with(name))
        && folder.parent().is_some_and(is_systems);
    !is_library || is_namesake || !(is_systems(folder) || is_plugin)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_project_is_told_from_the_system() {
        for (path, expected) in [
            ("/usr/sbin/chat-server", true),
            ("/usr/libexec/helper", true),
            ("/usr/lib/x86_64-linux-gnu/libchat3.so.1", true),
            ("/usr/lib/x86_64-linux-gnu/modules/mod_auth.so", true),
            ("/opt/lib/libparser.so", true),
            ("/opt/lib/libc.so.6", false),
            ("/usr/bin/dash", false),
            ("/usr/lib64/ld-linux-x86-64.so.2", false),
            ("/usr/lib/x86_64-linux-gnu/libcrypto.so.3", false),
            ("/usr/lib/x86_64-linux-gnu/security/pam_unix.so", false),
        ] {
            assert_eq!(is_own(path.as_ref(), "chat-server"), expected, "{path}");
        }
    }
}
