//! The private root: the host's files, with every write going to memory.
//!
//! A user namespace may not lay an overlay over a folder that has mounts in it, as that would
//! show what they cover. Such folders are made anew, and each folder in them gets its own overlay.

use std::ffi::{CString, OsStr};
use std::fs::{self, File, Metadata, Permissions};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt, lchown, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rustix::fs::{Mode, OFlags, StatVfsMountFlags, statvfs};
use rustix::mount::{
    MountFlags, MountPropagationFlags, UnmountFlags, mount, mount_bind, mount_change,
    mount_remount, unmount,
};
use statewalk_model::text::quoted;
use statewalk_model::{Placement, Target};

/// Where the new root is put together. The host's is not needed, and every host has one.
const STAGE: &str = "/sys";
const ROOT: &str = "/sys/root";
/// Where the host's root is, until the files of `--file` have been copied.
const OLD_ROOT: &str = "/.statewalk-host";
const CAPACITY: &str = "size=1g";
/// A larger file in a folder that is made anew is shown read-only, and not copied.
const LARGEST_COPY: u64 = 256 << 10;
const DEVICES: [&str; 5] = ["null", "zero", "full", "random", "urandom"];
/// The parts of /proc through which root could change the host.
const CONTROLS: [&str; 8] = ["sys", "sysrq-trigger", "irq", "bus", "fs", "acpi", "scsi", "mtrr"];

struct Builder {
    mounts: Vec<PathBuf>,
    /// Folders that the target is likely to write in. An overlay cannot copy up a folder whose
    /// owner has no id here, so these and their parents are made beforehand.
    wanted: Vec<PathBuf>,
    has_all_ids: bool,
    is_root: bool,
    layers: usize,
    hidden: Vec<String>,
}

/// Changes to the new root. Gives the folders that could not be shown, each with why.
pub fn overlay(target: &Target, has_all_ids: bool) -> Result<Vec<String>> {
    mount_change("/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC)?;
    let is_root = target.user == 0;
    let wanted = if has_all_ids { Vec::new() } else { wanted_folders(target) };
    let mounts = mount_points()?;
    let mut builder =
        Builder { mounts, wanted, has_all_ids, is_root, layers: 0, hidden: Vec::new() };
    new_mount("tmpfs", STAGE, MountFlags::empty(), CAPACITY)?;
    fs::create_dir(ROOT)?;
    mount_bind(ROOT, ROOT)?;
    builder.rebuild(Path::new("/"))?;
    ensure!(builder.layers > builder.hidden.len(), "{}", builder.hidden.join(", "));
    synthesize()?;
    fs::create_dir(inside(OLD_ROOT))?;
    rustix::process::pivot_root(ROOT, inside(OLD_ROOT))?;
    std::env::set_current_dir("/")?;
    Ok(builder.hidden)
}

/// Copies in the files of `--file`, and then lets go of the host's root.
pub fn place(target: &Target, owner: Option<(u32, u32)>) -> Result<()> {
    for Placement { path, source } in &target.files {
        let to = target.directory.join(path);
        let put = || {
            to.parent().map_or(Ok(()), fs::create_dir_all)?;
            let _ = unmount(&to, UnmountFlags::DETACH | UnmountFlags::NOFOLLOW);
            let _ = fs::remove_file(&to).or_else(|_| fs::remove_dir_all(&to));
            if source != Path::new(Placement::EMPTY) {
                return copy_tree(&below(OLD_ROOT, source), &to, owner);
            }
            File::create_new(&to)?;
            lchown(&to, owner.map(|ids| ids.0), owner.map(|ids| ids.1))
        };
        put().with_context(|| {
            format!("cannot place {} at {}; correct --file", quoted(source), quoted(path))
        })?;
    }
    unmount(OLD_ROOT, UnmountFlags::DETACH)?;
    Ok(fs::remove_dir(OLD_ROOT)?)
}

fn copy_tree(from: &Path, to: &Path, owner: Option<(u32, u32)>) -> io::Result<()> {
    let status = fs::symlink_metadata(from)?;
    if status.is_symlink() {
        symlink(fs::read_link(from)?, to)?;
    } else if status.is_dir() {
        fs::create_dir(to)?;
        for entry in fs::read_dir(from)? {
            let name = entry?.file_name();
            copy_tree(&from.join(&name), &to.join(&name), owner)?;
        }
        fs::set_permissions(to, status.permissions())?;
    } else if status.is_file() {
        copy_file(from, to, &status)?;
    } else {
        return Ok(());
    }
    lchown(to, owner.map(|ids| ids.0), owner.map(|ids| ids.1))
}

fn copy_file(from: &Path, to: &Path, status: &Metadata) -> io::Result<()> {
    let (mut source, mut copy) = (File::open(from)?, File::create_new(to)?);
    io::copy(&mut source, &mut copy)?;
    copy.set_modified(status.modified()?)?;
    copy.set_permissions(status.permissions())
}

impl Builder {
    fn rebuild(&mut self, folder: &Path) -> Result<()> {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            let (path, to) = (entry.path(), inside(entry.path()));
            let Ok(status) = fs::symlink_metadata(&path) else { continue };
            if status.is_symlink() {
                // It may have gone since it was listed.
                let _ = fs::read_link(&path).and_then(|link| symlink(link, &to));
            } else if status.is_file() {
                if status.len() <= LARGEST_COPY && copy_file(&path, &to, &status).is_ok() {
                    self.imitate(&path, &to);
                } else {
                    File::create(&to)?;
                    bind_read_only(&path, &to)?;
                }
            } else if status.is_dir() {
                fs::create_dir(&to)?;
                if ["/dev", "/proc", "/sys"].iter().any(|own| path == Path::new(own)) {
                    continue;
                }
                if self.mounts.iter().any(|point| point.starts_with(&path) && *point != path) {
                    self.rebuild(&path)?;
                } else if let Err(error) = self.cover(&path) {
                    self.hidden.push(format!("{} ({error})", quoted(&path)));
                }
            }
        }
        self.imitate(folder, &inside(folder));
        Ok(())
    }

    fn cover(&mut self, folder: &Path) -> io::Result<()> {
        self.layers += 1;
        let [upper, work] = ["upper", "work"].map(|part| format!("{STAGE}/{part}{}", self.layers));
        fs::create_dir(&work)?;
        let wanted = self.wanted.iter().filter_map(|path| path.strip_prefix(folder).ok());
        for path in wanted.chain([Path::new("")]) {
            fs::create_dir_all(Path::new(&upper).join(path))?;
            for part in path.ancestors() {
                self.imitate(&folder.join(part), &Path::new(&upper).join(part));
            }
        }
        // By descriptor, as commas and colons in a path would mean something among the options.
        let lower = rustix::fs::open(folder, OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?;
        let lower = format!("/proc/self/fd/{}", lower.as_raw_fd());
        let options = format!("lowerdir={lower},upperdir={upper},workdir={work},userxattr");
        new_mount("overlay", inside(folder), MountFlags::empty(), &options)
    }

    /// Gives `copy` the owner and mode of `original`, or failing that the same access.
    fn imitate(&self, original: &Path, copy: &Path) {
        let Ok(status) = fs::metadata(original) else { return };
        let mut mode = status.mode();
        if self.has_all_ids {
            let _ = lchown(copy, Some(status.uid()), Some(status.gid()));
        } else if !self.is_root {
            use rustix::fs::Access;
            let all =
                [(Access::READ_OK, 0o400), (Access::WRITE_OK, 0o200), (Access::EXEC_OK, 0o100)];
            for (access, bit) in all {
                let is_denied =
                    rustix::fs::access(original, access) == Err(rustix::io::Errno::ACCESS);
                mode = if is_denied { mode & !bit } else { mode };
            }
        }
        let _ = fs::set_permissions(copy, Permissions::from_mode(mode));
    }
}

fn wanted_folders(target: &Target) -> Vec<PathBuf> {
    let mut all = vec![target.directory.clone(), "/var/tmp".into(), "/run/lock".into()];
    for file in &target.files {
        let path = target.directory.join(&file.path);
        all.extend(path.ancestors().skip(1).find(|folder| folder.is_dir()).map(PathBuf::from));
    }
    let folders_in = |folder: &Path| -> Vec<PathBuf> {
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        entries.map(|entry| entry.path()).filter(|path| path.is_dir()).collect()
    };
    for top in ["/var", "/run"].into_iter().filter(|_| target.user == 0) {
        for folder in folders_in(Path::new(top)) {
            all.extend(folders_in(&folder));
            all.push(folder);
        }
    }
    all.iter().filter_map(|path| fs::canonicalize(path).ok()).collect()
}

/// Makes /dev, /proc and /sys.
fn synthesize() -> Result<()> {
    for name in DEVICES {
        let device = Path::new("/dev").join(name);
        File::create(inside(&device))?;
        bind_read_only(&device, &inside(&device))?;
    }
    let streams = [("fd", ""), ("stdin", "/0"), ("stdout", "/1"), ("stderr", "/2")];
    for (name, number) in streams {
        symlink(format!("/proc/self/fd{number}"), inside("/dev").join(name))?;
    }
    symlink("pts/ptmx", inside("/dev/ptmx"))?;
    for (folder, mode) in [("/dev/pts", 0o755), ("/dev/shm", 0o1777), ("/dev", 0o755)] {
        fs::create_dir_all(inside(folder))?;
        fs::set_permissions(inside(folder), Permissions::from_mode(mode))?;
    }
    let plain = MountFlags::NOSUID | MountFlags::NODEV | MountFlags::NOEXEC;
    new_mount("proc", inside("/proc"), plain, "").context("cannot mount /proc")?;
    for path in CONTROLS.map(|name| inside("/proc").join(name)).iter().filter(|path| path.exists())
    {
        bind_read_only(path, path)?;
    }
    // Few targets need these, and a container may forbid them.
    let _ = new_mount("devpts", inside("/dev/pts"), MountFlags::empty(), "ptmxmode=0666");
    let _ = new_mount("sysfs", inside("/sys"), plain | MountFlags::RDONLY, "");
    Ok(())
}

fn new_mount(kind: &str, at: impl AsRef<Path>, flags: MountFlags, options: &str) -> io::Result<()> {
    Ok(mount(kind, at.as_ref(), kind, flags, CString::new(options)?.as_c_str())?)
}

fn bind_read_only(from: &Path, to: &Path) -> Result<()> {
    let bind = || {
        mount_bind(from, to)?;
        // These are locked, so a remount must repeat them. Both kinds of flag have the same bits.
        let locked =
            StatVfsMountFlags::NOSUID | StatVfsMountFlags::NODEV | StatVfsMountFlags::NOEXEC;
        let kept = MountFlags::from_bits_retain((statvfs(to)?.f_flag & locked).bits() as u32);
        mount_remount(to, kept | MountFlags::BIND | MountFlags::RDONLY, "")
    };
    bind().with_context(|| format!("cannot mount {}", quoted(from)))
}

fn below(root: &str, path: &Path) -> PathBuf {
    Path::new(root).join(path.strip_prefix("/").unwrap_or(path))
}

fn inside(path: impl AsRef<Path>) -> PathBuf {
    below(ROOT, path.as_ref())
}

/// Not read with procfs-core, which needs UTF-8 and leaves the escapes in a path.
fn mount_points() -> io::Result<Vec<PathBuf>> {
    let point = |line: &[u8]| {
        let mut parts = line.split(|&byte| byte == b' ').nth(4)?.split(|&byte| byte == b'\\');
        let mut path = parts.next()?.to_vec();
        // A backslash starts three octal digits.
        for part in parts {
            let (digits, rest) = part.split_at_checked(3)?;
            path.push(u8::from_str_radix(str::from_utf8(digits).ok()?, 8).ok()?);
            path.extend_from_slice(rest);
        }
        Some(PathBuf::from(OsStr::from_bytes(&path)))
    };
    Ok(fs::read("/proc/self/mountinfo")?.split(|&byte| byte == b'\n').filter_map(point).collect())
}
