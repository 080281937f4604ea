//! Runs a command in a private network, and captures all that is sent there.

use std::fs::File;
use std::io::{BufWriter, Read, Seek, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rustix::mount::{MountFlags, mount};
use rustix::net::sockopt::{Timeout, set_socket_recv_buffer_size, set_socket_timeout};
use rustix::net::{AddressFamily, RecvFlags, SocketFlags, SocketType, eth, recv, socket_with};
use rustix::process::{Pid, WaitOptions, getegid, geteuid, wait};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use statewalk_machine::native::ignore_outgoing_packets;

use crate::sandbox::{self, Side};

const FORBIDDEN: &str = "this host does not let statewalk make a private network; allow user \
    namespaces, or capture with tcpdump and use `statewalk import`";
/// More than the largest frame on loopback.
const FRAME_BYTES: u32 = 256 << 10;
/// A pcap file of version 2.4, in microseconds, of Ethernet frames.
const HEADER: [u32; 6] = [0xa1b2_c3d4, 0x0004_0002, 0, 0, FRAME_BYTES, 1];
/// Far more than an import keeps.
const MOST_BYTES: usize = 1 << 30;
/// How soon the end of the command is noticed.
const LOOK_PERIOD: Duration = Duration::from_millis(50);

/// What a command has done.
pub struct Recording {
    /// Its packets, as a pcap file that is ready to be read.
    pub capture: File,
    /// Its status as a shell reports it, unless it was interrupted.
    pub status: Option<i32>,
}

/// Has a shell run `command` on the caller's own files. Whatever that leaves running is ended.
/// The caller must have no other thread.
pub fn record(command: &str) -> Result<Recording> {
    let temporary = || tempfile::tempfile().context("cannot make a temporary file; check TMPDIR");
    let (mut capture, mut outcome) = (temporary()?, temporary()?);
    // A signal to either process ends the command, and what that has sent by then is kept.
    let (interruptions, writer) = UnixStream::pair()?;
    interruptions.set_nonblocking(true)?;
    for signal in [SIGINT, SIGTERM, SIGHUP] {
        signal_hook::low_level::pipe::register(signal, writer.try_clone()?)?;
    }
    let side = sandbox::split(geteuid().as_raw(), getegid().as_raw()).context(FORBIDDEN)?;
    let Side::Outside { has_succeeded } = side else {
        let status = run(command, &capture, &interruptions).map_err(|error| format!("{error:#}"));
        std::process::exit(serde_json::to_writer(outcome, &status).is_err().into());
    };
    ensure!(has_succeeded, "the process that captured the packets died");
    capture.rewind().and_then(|()| outcome.rewind())?;
    let status: Result<Option<i32>, String> = serde_json::from_reader(outcome)?;
    Ok(Recording { capture, status: status.map_err(anyhow::Error::msg)? })
}

fn packet_socket() -> Result<OwnedFd> {
    let flags = SocketFlags::CLOEXEC;
    let socket = socket_with(AddressFamily::PACKET, SocketType::RAW, flags, Some(eth::ALL))?;
    // Loopback would show each packet twice.
    ignore_outgoing_packets(socket.as_fd())?;
    // Linux lowers this to the most that it allows.
    set_socket_recv_buffer_size(&socket, 1 << 28)?;
    set_socket_timeout(&socket, Timeout::Recv, Some(LOOK_PERIOD))?;
    Ok(socket)
}

fn run(command: &str, capture: &File, mut interruptions: &UnixStream) -> Result<Option<i32>> {
    // Without this, `ps` and `pkill` would show other ids than those in the namespace. A container
    // may forbid it, and most commands do not care.
    let _ = mount(
        "proc",
        "/proc",
        "proc",
        MountFlags::NOSUID | MountFlags::NODEV | MountFlags::NOEXEC,
        None,
    );
    let socket = packet_socket().context("cannot capture packets").context(FORBIDDEN)?;
    let mut out = BufWriter::new(capture);
    out.write_all(&HEADER.map(u32::to_le_bytes).concat())?;
    let shell =
        Command::new("/bin/sh").args(["-c", command]).spawn().context("cannot start /bin/sh")?;
    let (shell, began) = (Pid::from_child(&shell), Instant::now());
    let (mut frame, mut written, mut ended) = (vec![0; FRAME_BYTES as usize], 0, None);
    loop {
        let received = recv(&socket, &mut frame[..], RecvFlags::empty()).ok();
        if let Some((length, _)) = received.filter(|_| written < MOST_BYTES) {
            let (time, size) = (began.elapsed(), length as u32);
            let header = [time.as_secs() as u32, time.subsec_micros(), size, size];
            (out.write_all(&header.map(u32::to_le_bytes).concat()))
                .and_then(|()| out.write_all(&frame[..length]))
                .context("cannot keep the packets; make room in TMPDIR")?;
            written += length;
        }
        // As the first process, this one inherits every orphan.
        while let Ok(Some((child, status))) = wait(WaitOptions::NOHANG) {
            let code = status.exit_status().or(status.terminating_signal().map(|it| 128 + it));
            ended =
                ended.or(code.filter(|_| child == shell).map(|code| (Some(code), Instant::now())));
        }
        if interruptions.read(&mut [0]).is_ok() {
            ended = Some((None, Instant::now()));
        }
        // A server that was left behind may never fall silent.
        if let Some((status, when)) = ended
            && (received.is_none() || when.elapsed() > 10 * LOOK_PERIOD)
        {
            out.flush().context("cannot keep the packets; make room in TMPDIR")?;
            return Ok(status);
        }
    }
}
