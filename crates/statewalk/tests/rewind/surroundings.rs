//! Who a target is, which files it finds, and what it forbids itself.

use std::os::unix::fs::DirBuilderExt;

use statewalk_conversation::Step;
use statewalk_model::{Outcome, RunOptions, Target};
use statewalk_runner::Runner;

use crate::support::Bench;

const SERVER: &str = r#"
#include <pwd.h>
#include <sys/stat.h>
PLANTED static const char *handle(const char *message, size_t length) {
    if (length && message[0] == '!') OVERFLOW_THE_HEAP();
    return "ok\n";
}
int main(void) {
    struct stat key, empty;
    struct passwd *alice = getpwnam("alice");
    if (!alice || stat("/var/run/made/up/key", &key) || stat("empty", &empty)) return 3;
    printf("%d:%d alice=%d key=%ld empty=%ld,%d\n", getuid(), getgid(), alice->pw_uid,
           key.st_size, empty.st_size, empty.st_uid);
    if (chroot("/var/run/made") || setuid(alice->pw_uid) || access("/up/key", R_OK)) return 4;
    serve(handle);
}
"#;

const FILES: &str = "--file /etc/passwd=users --file /var/run/made/up=keys --file empty=/dev/null";

#[test]
fn a_target_finds_placed_files_as_the_chosen_user() {
    let bench = Bench::with_server(SERVER);
    bench.write("users", "alice:x:1234:99::/:/bin/sh\n");
    std::fs::create_dir(bench.path("keys")).unwrap();
    bench.write("keys/key", "12345");
    bench.write("seed", "!");
    let check = |options: &str| bench.statewalk(&format!("check {options} -- ./server"));
    check(&format!("{FILES} --user alice")).exits(2).says("1234:99 alice=1234 key=5 empty=0,1234");
    check(&format!("{FILES} --user 77")).exits(2).says("77:77 ").says("status 4");

    let run = format!("run {FILES} --user root -i seed --runs 50 --seed 1 -o out -- ./server");
    bench.statewalk(&run).exits(1);
    let (_, finding) = &bench.findings("out")[0];
    bench.statewalk(&format!("replay {finding}")).exits(1);
    bench.statewalk(&format!("replay {finding} -- ./server")).exits(1);
    assert!(!bench.path("empty").exists());

    check("--file users").exits(2).says("give PATH=HOSTFILE");
    check("--file /etc/passwd=missing").exits(2).says("cannot read missing");
    check("--file /a=/dev/zero").exits(2).says("name a regular file");
    check("--file /etc=users").exits(2).says("Is a directory");
    check("--file /=keys").exits(2).says("must end in a name");
    check("--file keys/..=keys").exits(2).says("must end in a name");
    check("--file users/below=users").exits(2).says("Not a directory");
    check(&format!("{FILES} --user bob")).exits(2).says("has no user bob");
    std::fs::rename(bench.path("users"), bench.path("moved")).unwrap();
    bench.statewalk(&format!("replay {finding}")).exits(2).says("correct --file");
    bench.statewalk(&format!("replay {finding} --file /etc/passwd=moved")).exits(1);
}

#[test]
fn all_in_a_placed_folder_is_the_users_and_no_placement_is_hidden() {
    let bench = Bench::with_server(
        r#"
#include <sys/stat.h>
int main(void) {
    struct stat deep, extra;
    if (stat("/srv/made/below/deep", &deep) || stat("/srv/made/extra", &extra)) return 3;
    printf("%d:%d %d %ld\n", deep.st_uid, deep.st_gid, unlink("/srv/made/below/deep"), extra.st_size);
}"#,
    );
    std::fs::create_dir_all(bench.path("tree/below")).unwrap();
    bench.write("tree/below/deep", "");
    bench.write("extra", "123");
    let files = "--file /srv/made/extra=extra --file /srv/made=tree";
    bench.statewalk(&format!("check --user 4321 {files} -- ./server")).says("4321:4321 0 3\n");
    assert!(bench.path("tree/below/deep").exists());
}

#[test]
fn a_set_user_id_program_regains_root() {
    let bench = Bench::with_server(
        r#"
#include <sys/stat.h>
int main(int count, char **arguments) {
    if (count == 1 && !chmod("/sbin/again", 04755) && !chdir("/") && !setuid(5))
        execl("/sbin/again", arguments[0], "again", NULL);
    printf("%d %d", getuid(), geteuid());
    printf(" %d\n", setuid(6));
}"#,
    );
    bench.statewalk("check --user 0 --file /sbin/again=server -- ./server").says("5 0 0\n");
}

/// Like a privilege-separated child, it allows itself little more than to read and to reply.
const SANDBOXED: &str = r#"
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#define ALLOW(call) BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_##call, 0, 1), BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)
PLANTED static const char *handle(const char *message, size_t length) {
    if (length && message[0] == '!') {
        getppid();
        OVERFLOW_THE_HEAP();
    }
    return "ok\n";
}
int main(void) {
    struct sock_filter code[] = {BPF_STMT(BPF_LD | BPF_ABS, 0), ALLOW(read), ALLOW(sendto),
                                 BPF_STMT(BPF_RET, SECCOMP_RET_KILL)};
    int connection = accept(bind_loopback(SOCK_STREAM), NULL, NULL);
    if (setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, 0}) || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){6, code}))
        return 3;
    converse(connection, handle);
}
"#;

#[test]
fn a_sandbox_binds_a_stock_program_and_does_not_silence_a_sanitizer() {
    let bench = Bench::with_server(SANDBOXED);
    bench.write("seed", "!");
    bench.statewalk("check -i seed -- ./server").exits(1).says("heap-buffer-overflow");

    bench.compile_plain(&bench.path("server.c"), "stock");
    let mut runner =
        Runner::start(&Target::new(vec![bench.path("stock").into()]).unwrap()).unwrap();
    let mut outcome = |bytes: &[u8]| {
        let steps = [Step::Send { connection: 0, bytes: bytes.into() }];
        runner.run_fresh(&steps, RunOptions::default(), false).unwrap().outcome
    };
    assert_eq!(outcome(b"hello"), Outcome::Completed);
    assert!(matches!(outcome(b"!"), Outcome::Failed(_)));
}

#[test]
fn a_page_mapped_twice_is_named_and_the_audit_socket_is_not() {
    let bench = Bench::with_server(
        r#"
#include <fcntl.h>
#include <linux/netlink.h>
#include <sys/mman.h>
static const char *echo(const char *message, size_t length) { return length ? message : ""; }
int main(int count, char **arguments) {
    int fd = open("ring", O_RDWR | O_CREAT, 0600);
    socket(AF_NETLINK, SOCK_RAW, NETLINK_AUDIT);
    for (int i = 1; i < count; i++)
        mmap(NULL, 4096, PROT_WRITE, MAP_SHARED, fd, 4096 * atoi(arguments[i]));
    serve(echo);
}"#,
    );
    bench.statewalk("check -- ./server 0 1").exits(0).omits("unsupported");
    bench.statewalk("check -- ./server 0 1 0").exits(0).says("two shared mappings of a page");
}

#[test]
fn a_user_can_use_the_capabilities_that_it_kept() {
    let bench = Bench::with_server(
        r#"
#include <fcntl.h>
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
static void try_with(unsigned set) {
    unsigned header[2] = {_LINUX_CAPABILITY_VERSION_3, 0}, sets[6] = {set, ~0u};
    if (syscall(SYS_capset, header, sets)) exit(4);
    int reads = open("/secret", O_RDONLY) >= 0, writes = open("/secret", O_WRONLY) >= 0;
    int owns = !chmod("/secret", 0600), gives = !chown("/secret", 9, 9);
    printf("%d%d%d%d%d ", reads, writes, owns, gives, !chroot("/"));
}
int main(void) {
    if (creat("/secret", 0600) < 0 || prctl(PR_SET_KEEPCAPS, 1) || setuid(5)) return 3;
    int each[] = {CAP_KILL, CAP_DAC_READ_SEARCH, CAP_DAC_OVERRIDE, CAP_FOWNER, CAP_CHOWN, CAP_SYS_CHROOT};
    for (int i = 0; i < 6; i++) try_with(1u << each[i]);
    puts("");
}"#,
    );
    bench.statewalk("check --user root -- ./server").says("00000 10000 11000 00100 00010 00001");
}

#[test]
fn a_program_that_the_chosen_user_cannot_reach_is_explained() {
    let bench = Bench::with_server(r#"int main(void) { puts("started"); }"#);
    std::fs::DirBuilder::new().mode(0o700).create(bench.path("private")).unwrap();
    std::fs::rename(bench.path("server"), bench.path("private/server")).unwrap();
    bench.statewalk("check --user 4321 -- private/server").exits(2).says("user 4321 may not");
    bench.statewalk("check --user root -- private/server").says("started");
}
