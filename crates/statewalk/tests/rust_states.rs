//! The enums of a Rust target are its state variables.

mod support;

use std::fs;

use serde_json::Value;
use support::{Bench, Ended, puzzles};

const SERVER: &str = "target/x86_64-unknown-linux-gnu/release/server";

fn package(bench: &Bench, folder: &str, name: &str, rest: &str) {
    fs::create_dir_all(bench.path(&format!("{folder}/src"))).unwrap();
    bench.write(&format!("{folder}/Cargo.toml"), &format!("[package]\nname = '{name}'\n{rest}\n"));
}

fn build(bench: &Bench) -> Ended {
    bench.statewalk("build -- cargo build --release --offline --target-dir target")
}

fn variables(bench: &Bench) -> Vec<Value> {
    let listed = bench.command(&format!("states --json -- {SERVER}")).output().unwrap();
    let listed: Value = serde_json::from_slice(&listed.stdout).unwrap();
    listed["variables"].as_array().unwrap().clone()
}

fn solve(puzzle: &str, runs: u64) {
    let (bench, path) = (Bench::new(), puzzles().join("rust").join(puzzle));
    let source = fs::read_to_string(path).unwrap();
    package(&bench, ".", "server", "edition = '2024'");
    bench.write("src/main.rs", &source);
    build(&bench).exits(0).omits("warning");

    let line = |text| 1 + source.lines().position(|it| it.contains(text)).unwrap();
    let site = format!("src/main.rs:{}", line("self.phase ="));
    let listed = bench.statewalk(&format!("states --all -- {SERVER}")).exits(0);
    listed.says("server::Phase").says("Locked").says("Released").says(&site);

    let run =
        |options| bench.statewalk(&format!("run --seed 1 --stop-on-finding {options} -- {SERVER}"));
    let place = format!("src/main.rs:{}", line("assert!"));
    run(format!("-o out --runs {runs}")).exits(1).says("panic in").says("handle").says(&place);
    run(format!("-o other --runs {} --without states", 2 * runs)).exits(0);
}

#[test]
fn an_enum_without_fields_guides_the_search() {
    solve("fieldless.rs", 100_000);
}

#[test]
fn an_enum_with_fields_guides_the_search() {
    solve("with_fields.rs", 100_000);
}

/// A library in the oldest edition, with no standard library.
const PROTOCOL: &str = "#![no_std]
pub enum Login<'a, T: Copy = u8> where T: 'a {
    Nobody,
    #[cfg(any())] Never,
    Named(&'a T),
    Done { level: T },
}
pub const fn first() -> Login<'static> { let mut it = Login::Done { level: 0 }; it = Login::Nobody; it }
";

/// The method for logging cannot borrow a field that is not aligned.
const PACKED: &str = "
#[derive(Clone, Copy)] #[repr(u32)] pub enum Odd { One, Two }
#[repr(C, packed)] pub struct Packed(pub u8, pub Odd);
pub fn set(it: &mut Packed) { it.1 = Odd::Two; }
";

const MAIN: &str = r#"#![forbid(unsafe_code)]
use std::io::{Read, Write};
mod net;

fn main() {
    let mut session = net::session::Session::new();
    for mut stream in std::net::TcpListener::bind("127.0.0.1:7777").unwrap().incoming().flatten() {
        let mut message = [0; 64];
        while let Ok(1..) = stream.read(&mut message) {
            let _ = stream.write(session.handle(message[0]).as_bytes());
        }
    }
}
"#;

const SESSION: &str = "\u{feff}// Für alle.\r
use protocol::Login;
#[derive(Clone, Copy, PartialEq)]
enum Mode { Text = 3, Binary, Raw = 9 }
enum Body { Empty, Open(String), Closed(String) }
enum NeverAssigned { One, Two }
macro_rules! run { ($code:block) => { $code } }

impl Body {
    fn close(self) -> Self { if let Self::Open(it) = self { Self::Closed(it) } else { self } }
    fn open(&mut self) { *self = Self::Open(String::new()) }
}

pub struct Session { login: Login<'static>, mode: std::sync::Mutex<Mode>, body: Body }

impl Session {
    pub fn new() -> Box<Self> {
        Box::new(Self { login: protocol::first(), mode: Mode::Text.into(), body: Body::Empty })
    }

    pub fn handle(&mut self, command: u8) -> String {
        let raw;
        raw = Mode::Raw;
        match command {
            b'l' => self.login = Login::Done { level: command },
            b'm' => *self.mode.lock().unwrap() = raw,
            b'b' => run!({ *self.mode.lock().unwrap() = Mode::Binary }),
            b'o' => self.body.open(),
            b'c' => match std::mem::replace(&mut self.body, Body::Empty) {
                open => self.body = open.close(),
            },
            _ => {}
        }
        format!(\"{} {}:{}\", include_str!(\"../../word\"), file!(), line!())
    }
}
";

#[test]
fn a_workspace_is_logged_and_left_as_it_is() {
    let bench = Bench::new();
    let rest =
        "edition = '2021'\n[dependencies]\nprotocol.path = 'protocol'\npacked.path = 'packed'";
    package(&bench, ".", "server", rest);
    package(&bench, "protocol", "protocol", "edition = '2015'");
    package(&bench, "packed", "packed", "edition = '2021'");
    fs::create_dir(bench.path("src/net")).unwrap();
    let files = [
        ("protocol/src/lib.rs", PROTOCOL),
        ("packed/src/lib.rs", PACKED),
        ("src/main.rs", MAIN),
        ("src/net.rs", "pub mod session;"),
        ("src/net/session.rs", SESSION),
        ("word", "first"),
        (
            "talk",
            "statewalk conversation 1\nsend \"l\"\nsend \"m\"\nsend \"b\"\nsend \"o\"\nsend \"c\"",
        ),
    ];
    files.iter().for_each(|(path, text)| bench.write(path, text));
    let built = build(&bench).exits(0).says("the crate \"packed\" are not tracked");
    built.omits("\"server\" are not").omits("\"protocol\" are not");
    assert!(
        files.iter().all(|(path, text)| fs::read_to_string(bench.path(path)).unwrap() == *text)
    );

    let names: Vec<_> = variables(&bench).iter().map(|it| it["name"].clone()).collect();
    assert_eq!(
        names,
        ["protocol::Login", "server::net::session::Body", "server::net::session::Mode"]
    );
    let replay = || {
        bench.statewalk(&format!("replay talk --add-variable Mode,Body,Login -- {SERVER}")).exits(0)
    };
    let played = replay().says("first src/net/session.rs:34").says("protocol::Login: Done");
    played.says("Mode: Raw").says("Mode: Binary").says("Body: Open").says("Body: Empty -> Closed");

    // Cargo watches the user's files, and not their copies.
    build(&bench).exits(0).omits("Compiling");
    bench.write("word", "second");
    build(&bench).exits(0);
    replay().says("second src/net/session.rs:34");

    bench.write("src/net/session.rs", &SESSION.replace("= Mode::Raw", "= Mode::Cooked"));
    build(&bench).exits(101).says("raw = Mode::Cooked").omits("__statewalk");
}
