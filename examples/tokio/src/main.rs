//! A queue of lines, with a planted panic that tokio would catch.
//!
//!     statewalk build -- cargo build --release
//!     statewalk run --stop-on-finding -- target/x86_64-unknown-linux-gnu/release/queue

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

#[derive(Default)]
struct Queue {
    items: Vec<String>,
    chosen: Option<usize>,
}

impl Queue {
    fn handle(&mut self, line: &str) -> String {
        if let Some(item) = line.strip_prefix("PUSH") {
            self.items.push(item.into());
        } else if line.starts_with("LAST") {
            self.chosen = self.items.len().checked_sub(1);
        } else if line.starts_with("CLEAR") {
            // The bug: the choice outlives its item.
            self.items.clear();
        } else if let (true, Some(index)) = (line.starts_with("SHOW"), self.chosen) {
            return format!("210 {}\r\n", self.items[index]);
        } else {
            return "500 what?\r\n".into();
        }
        match self.chosen {
            Some(index) => format!("201 at {index}\r\n"),
            None => "200 done\r\n".into(),
        }
    }
}

async fn converse(mut stream: TcpStream) -> std::io::Result<()> {
    let (reader, mut writer) = stream.split();
    let (mut lines, mut queue) = (BufReader::new(reader).lines(), Queue::default());
    writer.write_all(b"220 ready\r\n").await?;
    while let Some(line) = lines.next_line().await? {
        writer.write_all(queue.handle(&line).as_bytes()).await?;
    }
    Ok(())
}

#[tokio::main(worker_threads = 2)]
async fn main() -> std::io::Result<()> {
    let listener = TcpListener::bind("127.0.0.1:7777").await?;
    loop {
        tokio::spawn(converse(listener.accept().await?.0));
    }
}
