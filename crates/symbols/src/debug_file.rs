//! Finds a module's debug information, which may have been split off.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use addr2line::Loader;
use object::Object;

const SYSTEM_FOLDER: &str = "/usr/lib/debug";

/// The debug information of the program or library at `module`.
pub fn load_debug_info(module: &Path) -> Option<Loader> {
    let path = split_off(module).unwrap_or_else(|| module.into());
    let bytes = fs::read(&path).ok()?;
    // What `dwz` has moved to a file that several modules share.
    let shared = object::File::parse(&*bytes).ok()?.gnu_debugaltlink().ok().flatten();
    let shared = shared.and_then(|(name, _)| Some(path.parent()?.join(OsStr::from_bytes(name))));
    Loader::new_with_sup(&path, shared.filter(|shared| shared.is_file())).ok()
}

/// Looks where gdb does.
fn split_off(module: &Path) -> Option<PathBuf> {
    let bytes = fs::read(module).ok()?;
    let file = object::File::parse(&*bytes).ok().filter(|file| !file.has_debug_symbols())?;
    let (folder, system) = (module.parent()?, Path::new(SYSTEM_FOLDER));
    let id = file.build_id().ok().flatten();
    let mut candidates = Vec::new();
    if let Some([first, rest @ ..]) = id {
        let rest: String = rest.iter().map(|byte| format!("{byte:02x}")).collect();
        candidates.push(system.join(format!(".build-id/{first:02x}/{rest}.debug")));
    }
    if let Ok(Some((name, _))) = file.gnu_debuglink() {
        let mirror = system.join(folder.strip_prefix("/").unwrap_or(folder));
        let folders = [folder.into(), folder.join(".debug"), mirror];
        candidates.extend(folders.map(|folder| folder.join(OsStr::from_bytes(name))));
    }
    let is_same_build = |bytes: Vec<u8>| {
        object::File::parse(&*bytes).is_ok_and(|other| other.build_id().ok().flatten() == id)
    };
    candidates.into_iter().find(|path| path.is_file() && fs::read(path).is_ok_and(is_same_build))
}
