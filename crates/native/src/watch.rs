//! Starts the target, and sees what it prints, what its sanitizer reports and how it fails.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{PipeReader, Read};
use std::net::TcpStream;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use rustix::fs::{MemfdFlags, memfd_create};
use rustix::process::{Pid, Signal, WaitOptions, WaitStatus, wait, waitpid};
use statewalk_machine::PostMortem;
use statewalk_machine::native::{self, Filter, Request, Stopped, Thread};
use statewalk_model::text::quoted;
use statewalk_model::{Target, abi};
use statewalk_runner::{Launch, REPORT_PATH, SanitizerOptions};

use crate::deaths::Deaths;
use crate::pause::Pause;
use crate::plan::Input;
use crate::sandbox::Host;
use crate::{Ending, Job, processes};

const FAULTS: [Signal; 7] =
    [Signal::SEGV, Signal::BUS, Signal::FPE, Signal::ILL, Signal::TRAP, Signal::ABORT, Signal::SYS];
/// What marks an error among a sanitizer's warnings.
const ERROR_MARKS: [&str; 3] = ["ERROR: ", "runtime error: ", "WARNING: MemorySanitizer: "];
/// Later options win. A stack that is walked by frame pointers would differ from run to run.
const LEAK_OPTIONS: &str = "detect_leaks=1:leak_check_at_exit=1:fast_unwind_on_malloc=0";
const SANITIZERS: [&str; 3] = ["ASAN_OPTIONS", "UBSAN_OPTIONS", "LSAN_OPTIONS"];
/// The signal with which a thread stops at a system call.
const AT_CALL: i32 = 0x85;
const RT_SIGRETURN: i64 = 15;
const LONGEST_REPORT: u64 = 4 << 20;
const MOST_REPORTS: usize = 256;
/// How many events are taken at once, so that a flood of them does not stop the clock.
const BATCH: usize = 256;

struct Fault {
    thread: Thread,
    ending: Ending,
}

pub struct Watch {
    filter: Filter,
    input: Input,
    output: PipeReader,
    options: SanitizerOptions,
    reports: Vec<File>,
    /// The first fault that no handler has returned from.
    fault: Option<Fault>,
    deaths: Deaths,
    is_traced: bool,
    /// A signal that has killed a process.
    fatal: Option<Ending>,
    /// The calls that wait with a buffer.
    held: Vec<Stopped>,
    pub pause: Pause,
    /// The status of the process that ended last, as a shell gives it.
    pub status: i32,
    pub has_ended: bool,
}

impl Watch {
    pub fn start(
        job: &Job,
        target: &Target,
        launch: &Launch,
        host: &Host,
        connection: Option<TcpStream>,
    ) -> Result<Self> {
        let text = OsStr::from_bytes;
        let (output, printed) = std::io::pipe()?;
        rustix::io::ioctl_fionbio(&output, true)?;
        if let Some((user, group)) = host.identity {
            // It may open its standard error anew, as /dev/stderr.
            std::os::unix::fs::fchown(&printed, Some(user), Some(group))?;
        }
        let mut command = Command::new(text(&launch.path));
        command.arg0(&target.command[0]).args(&target.command[1..]).env_clear();
        let mut environment: Vec<(&[u8], Vec<u8>)> = Vec::new();
        for variable in &launch.environment {
            let mut halves = variable.splitn(2, |&byte| byte == b'=');
            environment.extend(halves.next().zip(halves.next().map(Vec::from)));
        }
        for name in SANITIZERS.into_iter().filter(|_| job.checks_leaks) {
            match environment.iter_mut().find(|(known, _)| *known == name.as_bytes()) {
                Some((_, value)) => value.extend(format!(":{LEAK_OPTIONS}").bytes()),
                None => environment.push((name.as_bytes(), LEAK_OPTIONS.into())),
            }
        }
        command.envs(environment.iter().map(|(name, value)| (text(name), text(value))));
        let variables = environment.iter().map(|(name, value)| [name, &b"="[..], value].concat());
        let options = SanitizerOptions::among(&variables.collect::<Vec<_>>());
        command.stdin(Stdio::null()).stdout(printed.try_clone()?).stderr(printed);
        if let Some(connection) = connection.map(OwnedFd::from) {
            command.stdin(connection.try_clone()?).stdout(connection);
        }
        if let Some((user, group)) = host.identity {
            command.uid(user).gid(group);
        }
        let hidden = match &host.hidden[..] {
            [] => String::new(),
            hidden => format!("; the overlay lacks {}", hidden.join(", ")),
        };
        std::env::set_current_dir(&target.directory)
            .with_context(|| format!("cannot enter {}{hidden}", quoted(&target.directory)))?;
        let filter = Filter::install(abi::CALL as u32, host.is_lone_root, !job.keeps_memory_limits)
            .context("cannot install a seccomp filter, which a native replay needs")?;
        let first = native::spawn(&mut command, job.is_traced()).with_context(|| {
            format!("cannot start {} under ptrace{hidden}", quoted(&target.command[0]))
        })?;
        if job.is_traced() {
            waitpid(Pid::from_raw(first.0), WaitOptions::empty())?;
            first
                .follow()
                .and_then(|()| first.resume(0, false))
                .context("cannot trace the target")?;
        }
        Ok(Self {
            filter,
            input: job.plan.input,
            output,
            options,
            reports: Vec::new(),
            fault: None,
            deaths: Deaths::new(job.plan.input == Input::Inetd),
            is_traced: job.is_traced(),
            fatal: None,
            held: Vec::new(),
            pause: Pause::new(job.is_traced()),
            status: 0,
            has_ended: false,
        })
    }

    /// Deals with what has happened, and gives what was printed. Says whether there was anything.
    pub fn attend(&mut self, take: impl FnOnce(&[u8])) -> bool {
        let mut happened = false;
        for _ in 0..BATCH {
            match wait(WaitOptions::NOHANG) {
                Ok(Some((id, status))) => self.follow(Thread(id.as_raw_nonzero().get()), status),
                Ok(None) => match self.filter.receive() {
                    Some(call) => self.answer(call),
                    None => break,
                },
                Err(_) => {
                    self.has_ended = true;
                    break;
                }
            }
            happened = true;
        }
        let mut buffer = [0; 1 << 16];
        if let Ok(length @ 1..) = self.output.read(&mut buffer) {
            take(&buffer[..length]);
            happened = true;
        }
        happened
    }

    fn follow(&mut self, thread: Thread, status: WaitStatus) {
        let Some(number) = status.stopping_signal() else {
            let signal = status.terminating_signal();
            self.status = signal.map(|signal| 128 + signal).or(status.exit_status()).unwrap_or(0);
            if let Some(fault) = self.fault.take_if(|fault| fault.thread == thread) {
                self.fatal.get_or_insert(fault.ending);
            } else if let Some(number) = signal.filter(|&it| is_fault(it) && self.fault.is_none()) {
                self.fatal.get_or_insert(Ending::Signal { number, address: 0, stack: None });
            }
            return;
        };
        let is_event = status.as_raw() >> 16 != 0;
        // ASan's fake frames are not executable, though the stack that they stand for is.
        let is_trampoline = number == Signal::SEGV.as_raw()
            && processes::has_executable_stack(thread)
            && thread.follow_trampoline().is_some();
        let is_ours =
            is_event || is_trampoline || number == AT_CALL || number == Signal::STOP.as_raw();
        if number == AT_CALL && thread.system_call().is_ok_and(|call| call == RT_SIGRETURN) {
            self.fault.take_if(|fault| fault.thread == thread);
        } else if !is_ours && is_fault(number) && self.fault.is_none() {
            let address = thread.fault_address().unwrap_or(0);
            let ending =
                Ending::Signal { number, address, stack: processes::stack(thread).map(Box::new) };
            self.fault = Some(Fault { thread, ending });
        } else if !is_ours && self.fault.is_none() && self.deaths.is_failing(thread, number) {
            let stack = processes::stack(thread).map(Box::new);
            self.fatal.get_or_insert(Ending::Signal { number, address: 0, stack });
        }
        let is_in_handler = self.fault.as_ref().is_some_and(|fault| fault.thread == thread);
        if number == Signal::STOP.as_raw() {
            return self.pause.take(thread, is_in_handler);
        }
        // It may have been killed meanwhile.
        let _ = thread.resume(if is_ours { 0 } else { number }, is_in_handler);
    }

    fn answer(&mut self, call: Stopped) {
        match (call.request, self.input) {
            (Request::Own([abi::FLIGHT, ..]), Input::Flights)
            | (Request::Own([abi::INPUT, ..]), _) => {
                self.held.retain(|old| self.filter.is_waiting(old));
                self.held.push(call);
            }
            (Request::Kill(id), _)
                if self.fatal.is_none() && self.deaths.is_failing_by_kill(call.thread, id) =>
            {
                let stack =
                    self.is_traced.then(|| self.inspect(call.thread)).flatten().map(Box::new);
                let number = Signal::KILL.as_raw();
                self.fatal = Some(Ending::Signal { number, address: 0, stack });
                self.filter.answer(&call, None);
            }
            (Request::Open(path), _) if self.open_for_sanitizer(&call, path).is_some() => {}
            _ => self.filter.answer(&call, None),
        }
    }

    /// Answers a call that opens a sanitizer's log or its options, whose path is at `address`.
    /// This way they open whatever the target's root and user are by then.
    fn open_for_sanitizer(&mut self, call: &Stopped, address: u64) -> Option<()> {
        let mut path = [0; REPORT_PATH.len()];
        call.thread.memory().ok()?.read_at(&mut path, address).ok()?;
        let file = File::from(memfd_create("sanitizer", MemfdFlags::CLOEXEC).ok()?);
        if path == REPORT_PATH.as_bytes() && self.reports.len() < MOST_REPORTS {
            self.filter.answer_with(call, file.as_fd());
            self.reports.push(file);
        } else if path.split(|&byte| byte == 0).next() == Some(SanitizerOptions::PATH) {
            file.write_all_at(&self.options.file(&processes::environment(call.thread)), 0).ok()?;
            self.filter.answer_with(call, file.as_fd());
        } else {
            return None;
        }
        Some(())
    }

    /// Whether a call waits with a buffer.
    pub fn wants_input(&self) -> bool {
        self.held.iter().any(|call| self.filter.is_waiting(call))
    }

    /// Lets the first call that waits with a buffer return with `bytes`. Says whether there is one.
    pub fn release(&mut self, bytes: &[u8]) -> bool {
        self.held.retain(|old| self.filter.is_waiting(old));
        let Some(&call @ Stopped { request: Request::Own([_, buffer, length, capacity, ..]), .. }) =
            self.held.first()
        else {
            return false;
        };
        let bytes = &bytes[..bytes.len().min(capacity as usize)];
        // A buffer that cannot be written keeps its flight.
        let _ = call.thread.memory().and_then(|memory| {
            memory.write_all_at(bytes, buffer)?;
            memory.write_all_at(&(bytes.len() as u64).to_ne_bytes(), length)
        });
        self.filter.answer(&call, Some(0));
        true
    }

    /// The stack of a thread that is running.
    pub fn inspect(&mut self, thread: Thread) -> Option<PostMortem> {
        if self.pause.holds(thread) {
            return processes::stack(thread);
        }
        thread.interrupt().ok()?;
        let (_, status) = waitpid(Pid::from_raw(thread.0), WaitOptions::empty()).ok()??;
        let seen = processes::stack(thread);
        self.follow(thread, status);
        seen
    }

    pub fn reports(&self) -> Vec<Vec<u8>> {
        let read = |file: &File| {
            let length = file.metadata().map_or(0, |status| status.len().min(LONGEST_REPORT));
            let mut text = vec![0; length as usize];
            let _ = file.read_exact_at(&mut text, 0);
            text
        };
        self.reports.iter().map(read).collect()
    }

    /// Libraries probe the processor during start-up, and jump out of the handler.
    pub fn forgive(&mut self) {
        self.fault = None;
    }

    /// How the target has failed, if it has. A handler that has not returned by now never will.
    pub fn failure(&mut self) -> Option<Ending> {
        let signal = self.fatal.take().or(self.fault.take().map(|fault| fault.ending));
        if self.reports().iter().any(|report| is_error(report)) {
            Some(Ending::Sanitizer)
        } else {
            signal
        }
    }

    /// Changes with each fault, and with each piece of a sanitizer's report.
    pub fn signs_of_failure(&self) -> (bool, usize, u64) {
        let length = |file: &File| file.metadata().map_or(0, |status| status.len());
        (self.fault.is_some(), self.reports.len(), self.reports.iter().map(length).sum())
    }

    pub fn has_failed(&self) -> bool {
        self.fatal.is_some() || self.reports().iter().any(|report| is_error(report))
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        processes::end_all();
    }
}

fn is_fault(number: i32) -> bool {
    FAULTS.iter().any(|fault| fault.as_raw() == number)
}

/// Whether a sanitizer's log tells of a failure. A leak is none.
pub fn is_error(report: &[u8]) -> bool {
    let is_marked = |line: &str| ERROR_MARKS.iter().any(|mark| line.contains(mark));
    String::from_utf8_lossy(report)
        .lines()
        .any(|line| is_marked(line) && !line.contains("LeakSanitizer"))
}
