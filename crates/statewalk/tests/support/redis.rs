//! A Redis server on loopback, and a wire to it that can be cut.

use std::io::{self, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};

use super::{Bench, eventually};

pub const PASSWORD: &str = "s3cr3t/p@ss";
const MISSING: &str = "redis-server is missing: run scripts/setup tests";

pub struct Redis {
    pub port: u16,
    folder: PathBuf,
    options: Vec<String>,
    process: Option<Child>,
}

impl Redis {
    /// `options` are split at blanks, and `PORT` among them is its port.
    pub fn start(bench: &Bench, options: &str) -> Self {
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let options = options.replace("PORT", &port.to_string());
        let options = options.split_whitespace().map(String::from).collect();
        let mut redis = Self { port, folder: bench.path(""), options, process: None };
        redis.restart();
        redis
    }

    /// It comes back with nothing.
    pub fn restart(&mut self) {
        self.stop();
        let mut command = Command::new("redis-server");
        command.args(["--bind", "127.0.0.1", "--save", "", "--requirepass", PASSWORD]);
        command.args(["--unixsocket", "redis.sock"]).args(&self.options);
        let started = command.current_dir(&self.folder).stdout(Stdio::null()).spawn();
        self.process = Some(started.expect(MISSING));
        eventually("Redis", || self.ask(&["PING"], b"").contains("PONG").then_some(()));
    }

    pub fn stop(&mut self) {
        if let Some(mut process) = self.process.take() {
            let _ = process.kill();
            let _ = process.wait();
        }
    }

    /// A command, of which `last` is the last word unless it is empty.
    pub fn ask(&self, words: &[&str], last: &[u8]) -> String {
        let mut command = Command::new("redis-cli");
        command.args(["-s", "redis.sock"]).args((!last.is_empty()).then_some("-x")).args(words);
        command.env("REDISCLI_AUTH", PASSWORD).current_dir(&self.folder);
        let piped = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut client = piped.spawn().expect(MISSING);
        client.stdin.take().unwrap().write_all(last).unwrap();
        String::from_utf8_lossy(&client.wait_with_output().unwrap().stdout).into()
    }
}

impl Drop for Redis {
    fn drop(&mut self) {
        self.stop();
    }
}

pub struct Wire {
    pub port: u16,
    /// Its connections, or nothing while it is cut.
    open: Arc<Mutex<Option<Vec<TcpStream>>>>,
}

impl Wire {
    pub fn to(port: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let wire = Self { port: listener.local_addr().unwrap().port(), open: Arc::default() };
        let open = wire.open.clone();
        std::thread::spawn(move || {
            for near in listener.incoming().flatten() {
                let mut open = open.lock().unwrap();
                let (Some(open), Ok(far)) =
                    (open.as_mut(), TcpStream::connect(("127.0.0.1", port)))
                else {
                    continue;
                };
                for ends in [[&near, &far], [&far, &near]] {
                    let [mut from, mut to] = ends.map(|end| end.try_clone().unwrap());
                    std::thread::spawn(move || {
                        (io::copy(&mut from, &mut to), to.shutdown(Shutdown::Both))
                    });
                }
                open.push(near);
            }
        });
        wire.mend();
        wire
    }

    pub fn cut(&self) {
        let open = self.open.lock().unwrap().take();
        open.into_iter().flatten().for_each(|end| drop(end.shutdown(Shutdown::Both)));
    }

    pub fn mend(&self) {
        *self.open.lock().unwrap() = Some(Vec::new());
    }
}
