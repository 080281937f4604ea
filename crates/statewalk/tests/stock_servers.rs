//! Debian's SSH and mail servers as they are shipped, with their forks and changes of user.
//!
//! The packages are unpacked and not installed, and the servers run only inside statewalk.

mod support;

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use support::{Bench, Ended};

/// Unpacks the packages, and the dependencies that this system lacks, into `$0`.
const FETCH: &str = r#"set -e
    mkdir -p partial
    apt-get install -qq -y --download-only --reinstall --no-install-recommends \
        -o Debug::NoLocking=1 -o Dir::Cache::archives="$PWD" -o APT::Sandbox::User="$(id -un)" "$@"
    for file in *.deb; do dpkg-deb -x "$file" root; done
    chmod -R ug-s root
    mv -T root "$0""#;
const PACKAGES: [&str; 4] =
    ["dropbear-bin", "openssh-client", "openssh-server", "exim4-daemon-light"];

static ROOT: LazyLock<PathBuf> = LazyLock::new(|| {
    let cache = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let root = cache.join("stock-servers");
    if !root.exists() {
        let archives = tempfile::tempdir_in(cache).unwrap();
        let mut fetch = Command::new("sh");
        fetch.args(["-c", FETCH]).arg(&root).args(PACKAGES).current_dir(archives.path());
        let Ended { stderr, .. } = fetch.output().unwrap().into();
        assert!(root.exists(), "cannot fetch {PACKAGES:?}; run apt-get update:\n{stderr}");
    }
    root
});

const PASSWD: &str = "root:x:0:0::/root:/bin/sh
sshd:x:100:100::/run/sshd:/bin/false
Debian-exim:x:101:101::/var/spool/exim4:/bin/false
";
const GROUP: &str = "root:x:0:\nsshd:x:100:\nDebian-exim:x:101:\n";

/// The sum shows that a shell has run the command, and not that someone has echoed it.
const CLIENT: &str = "root/usr/bin/ssh -F none -o KexAlgorithms=curve25519-sha256 \
    -o StrictHostKeyChecking=no -o BatchMode=yes root@127.0.0.1 'echo sum=$((40 + 2))'";
const KEYS: &str = "--file /root/.ssh/id_ed25519=id --file /root/.ssh/authorized_keys";

/// A bench with the packages as `root`, and a system's users.
fn bench() -> Bench {
    let bench = Bench::new();
    std::os::unix::fs::symlink(&*ROOT, bench.path("root")).unwrap();
    write_private(&bench, "shadow", "root:*:19000:0:99999:7:::\n");
    bench.write("passwd", PASSWD);
    bench.write("group", GROUP);
    bench
}

/// These servers refuse files that others may write, whatever the umask.
fn write_private(bench: &Bench, name: &str, content: &str) {
    bench.write(name, content);
    fs::set_permissions(bench.path(name), Permissions::from_mode(0o600)).unwrap();
}

fn finish(command: &mut Command) -> Ended {
    command.env("LD_LIBRARY_PATH", ROOT.join("usr/lib/x86_64-linux-gnu")).output().unwrap().into()
}

fn make_key(bench: &Bench, tool: &str, arguments: &[&str]) {
    let mut command = Command::new(ROOT.join("usr/bin").join(tool));
    finish(command.args(["-t", "ed25519"]).args(arguments).current_dir(bench.path(""))).exits(0);
}

/// Runs `statewalk` on `server`, which is a program in `/usr/sbin` and its arguments.
fn statewalk(bench: &Bench, arguments: &str, peer: Option<&str>, server: &str) -> Ended {
    let users = "--file /etc/passwd=passwd --file /etc/shadow=shadow --file /etc/group=group";
    let mut command = bench.command(&format!("{arguments} --user root {users}"));
    command.args(peer.iter().flat_map(|peer| ["--peer", peer]));
    let mut words = server.split_whitespace();
    // sshd executes itself, and so wants an absolute path.
    finish(command.arg("--").arg(ROOT.join("usr/sbin").join(words.next().unwrap())).args(words))
}

fn assert_stable(bench: &Bench, options: &str, peer: Option<&str>, server: &str) {
    statewalk(bench, &format!("run --runs 100 --seed 1 -o out {options}"), peer, server).exits(0);
    let status = bench.status("out");
    let number = |key: &str| status[key].as_f64().unwrap();
    assert!(number("stability") == 1.0 && number("stability_samples") >= 1.0, "{status}");
    assert!(number("edges") > number("seed_edges"), "{status}");
}

/// The server must let the client in with the key that it knows, and with no other.
fn authenticates(bench: &Bench, files: &str, server: &str) {
    for name in ["id", "other"] {
        make_key(bench, "ssh-keygen", &["-N", "", "-f", name]);
        let public = format!("{name}.pub");
        write_private(bench, &public, &fs::read_to_string(bench.path(&public)).unwrap());
    }
    let options = |known: &str| format!("{files} {KEYS}={known}.pub");
    let check =
        |known| statewalk(bench, &format!("check {}", options(known)), Some(CLIENT), server);
    check("id").exits(0).says("sum=42").omits("unstable");
    check("other").exits(0).says("Permission denied").omits("sum=42");
    assert_stable(bench, &options("id"), Some(CLIENT), server);
}

#[test]
fn dropbear_authenticates_a_live_client() {
    let bench = bench();
    make_key(&bench, "dropbearkey", &["-f", "host"]);
    authenticates(&bench, "", "dropbear -F -E -r host -p 127.0.0.1:22");
}

#[test]
fn sshd_authenticates_a_live_client() {
    let bench = bench();
    make_key(&bench, "ssh-keygen", &["-N", "", "-f", "host"]);
    authenticates(
        &bench,
        "--file /run/sshd/.keep=/dev/null --file /etc/ssh/host_key=host",
        "sshd -D -e -f /dev/null -h /etc/ssh/host_key -o ListenAddress=127.0.0.1",
    );
}

#[test]
fn exim_accepts_a_message() {
    let bench = bench();
    let configuration = "primary_hostname = mail.test\nlocal_interfaces = 127.0.0.1\n\
        keep_environment =\nqueue_only\nacl_smtp_rcpt = accept\n\
        spool_directory = /var/spool/made\nlog_file_path = /var/spool/made/%slog\n";
    write_private(&bench, "conf", configuration);
    let messages = [
        "EHLO client.test",
        "MAIL FROM:<a@client.test>",
        "RCPT TO:<b@mail.test>",
        "DATA",
        "Subject: hello\\r\\n\\r\\nhello\\r\\n.",
        "QUIT",
    ];
    let steps = messages.map(|message| format!("send \"{message}\\r\\n\"\n")).concat();
    bench.write("seed", &format!("statewalk conversation 1\n{steps}"));
    let (options, server) = ("-i seed --file /etc/exim4/exim4.conf=conf", "exim4 -bdf");
    let checked = statewalk(&bench, &format!("check {options}"), None, server);
    checked.exits(0).says("< \"250 OK id=").omits("unstable");
    assert_stable(&bench, options, None, server);
}
