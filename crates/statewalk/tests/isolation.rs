//! A target sees its own changes, and the host sees none of them.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::io::ErrorKind;
use std::net::{Ipv4Addr, TcpListener, UdpSocket};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};
use std::process::Command;

use statewalk_model::{Outcome, Target};
use statewalk_runner::Runner;
use tempfile::TempDir;

/// One of the programs in `tests/isolation`, and a folder of files for it to work in.
struct Scene {
    target: Target,
    _temporary: TempDir,
}

impl Scene {
    fn new(name: &str) -> Self {
        let temporary = tempfile::tempdir().unwrap();
        let program = temporary.path().join(name);
        let source = format!("{}/../../tests/isolation/{name}.c", env!("CARGO_MANIFEST_DIR"));
        let status =
            Command::new("cc").args(["-D_GNU_SOURCE", &source, "-o"]).arg(&program).status();
        assert!(status.expect("this test needs a C compiler: install gcc or clang").success());

        let folder = temporary.path().join("work");
        fs::create_dir_all(folder.join("folder")).unwrap();
        for name in ["doomed", "log", "replaced", "folder/inner"] {
            fs::write(folder.join(name), "old").unwrap();
            fs::set_permissions(folder.join(name), fs::Permissions::from_mode(0o644)).unwrap();
        }
        fs::write(folder.join("big"), [b'b'; 20_000]).unwrap();
        symlink("log", folder.join("alias")).unwrap();

        let mut target = Target::new(vec![program.into()]).unwrap();
        target.directory = folder;
        Self { target, _temporary: temporary }
    }

    /// Runs the program, checks that its folder is as before, and gives what it printed.
    fn run(&mut self, arguments: &[String]) -> String {
        self.target.command.extend(arguments.iter().map(OsString::from));
        let before = survey(&self.target.directory);
        let run = Runner::run_to_exit(&self.target).unwrap();
        let output = String::from_utf8(run.output).unwrap();
        assert_eq!(run.outcome, Outcome::Exited(0), "{output}");
        assert_eq!(survey(&self.target.directory), before);
        output
    }
}

/// The mode, time of last change and contents of everything in and below `path`.
fn survey(path: &Path) -> BTreeMap<PathBuf, (u32, [i64; 2], Vec<u8>)> {
    let status = path.symlink_metadata().unwrap();
    let contents = if status.is_file() { fs::read(path).unwrap() } else { Vec::new() };
    let changed = [status.ctime(), status.ctime_nsec()];
    let mut all = BTreeMap::from([(path.to_owned(), (status.mode(), changed, contents))]);
    if status.is_dir() {
        all.extend(path.read_dir().unwrap().flat_map(|entry| survey(&entry.unwrap().path())));
    }
    all
}

#[test]
fn changes_to_files_stay_in_the_target() {
    let expected = r#"unlink("doomed") -> 0
write(open("log", O_WRONLY | O_APPEND), "+new", 4) -> 4
rename("folder", "moved") -> 0
rename("moved/inner", "outer") -> 0
rmdir("moved") -> 0
mkdir("folder", 0700) -> 0
chmod("log", 0400) -> 0
pwrite(big, "XY", 2, 4095) -> 2
ftruncate(big, 8193) || ftruncate(big, 9000) -> 0
written: bXYb
cut: bb\0\0
.: ./4 ../4 alias/10 big/8 created/8 folder/4 log/8 outer/8 replaced/8 (9)
folder: ./4 ../4 (2)
log: mode 100400, 7 bytes, 1 links
alias: old+new
replaced: other
outer: old
"#;
    let mut scene = Scene::new("files");
    assert_eq!(scene.run(&[]), expected);
    assert_eq!(scene.run(&[]), expected, "a second start finds the files as they were");
}

#[test]
fn a_target_that_believes_it_is_root_is_held_by_chroot_and_by_the_size_limit() {
    let expected = r#"chroot("folder") || chdir("/..") -> 0
/
symlink("/../inner", "link") -> 0
link: old
../log: ENOENT
ENOSPC after 256 MiB
unlink("flood") -> 0
put small -> ENOSPC
close(fd) -> 0
small: room again
"#;
    let mut scene = Scene::new("root");
    (scene.target.user, scene.target.group) = (0, 0);
    assert_eq!(scene.run(&[]), expected);
}

#[test]
fn streams_and_devices_are_not_the_hosts() {
    let expected = r#"poll(&input, 1, 60000) -> 0
fcntl(0, F_SETFL, O_NONBLOCK) -> 0
read(0, &byte, 1) -> EAGAIN
reopened
open("/dev/tty", O_RDWR) -> ENXIO
/dev/shm: ./4 ../4 (2)
/dev/shm/a: shared
rename("/dev/shm/a", "a") -> EXDEV
get_nprocs() -> 4
"#;
    assert_eq!(Scene::new("streams").run(&[]), expected);
}

#[test]
fn connections_do_not_reach_the_host() {
    let mut scene = Scene::new("network");
    let tcp = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let udp = UdpSocket::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let unix = UnixListener::bind(scene.target.directory.join("socket")).unwrap();
    let ports = [tcp.local_addr(), udp.local_addr()].map(|at| at.unwrap().port().to_string());

    assert_eq!(scene.run(&ports), "tcp -> ECONNREFUSED\nudp -> 5\nunix -> ECONNREFUSED\n");

    tcp.set_nonblocking(true).unwrap();
    udp.set_nonblocking(true).unwrap();
    unix.set_nonblocking(true).unwrap();
    assert_eq!(tcp.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
    assert_eq!(udp.recv(&mut [0; 8]).unwrap_err().kind(), ErrorKind::WouldBlock);
    assert_eq!(unix.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}

#[test]
fn bad_pointers_give_efault() {
    let ours = vec![7_u8; 4096];
    let address = ours.as_ptr().expose_provenance().to_string();
    assert_eq!(Scene::new("pointers").run(&[address]), "66 faults\n");
    assert!(std::hint::black_box(&ours).iter().all(|&byte| byte == 7));
}
