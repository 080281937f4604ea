//! Starting a program: the first in a kernel, or by `execve`.

use std::os::unix::ffi::OsStrExt;
use std::rc::Rc;

use linux_raw_sys::general as abi;
use statewalk_machine::{Arguments, Context, Executable, HostFile, LoadError, Machine, Space};
use statewalk_model::Placement;
use syscalls::Errno;

use super::{Credentials, Process, Program, Thread, binding, exit, spawn};
use crate::call::{Address, Attempt, Call, Reply, Stop};
use crate::descriptors::{Descriptor, Descriptors, Fd};
use crate::kernel::FIRST_ID;
use crate::memory::Layout;
use crate::random::Random;
use crate::time::SECOND;
use crate::{Kernel, Outside, SanitizerOptions, fs};

/// The id of the shell that the first process believes it was started by.
pub(crate) const SHELL: i32 = FIRST_ID - 1;
/// Linux's limits on one argument, on all of them, and on scripts that name scripts.
const LONGEST_ARGUMENT: usize = 128 << 10;
const MOST_ARGUMENT_BYTES: usize = 2 << 20;
const DEEPEST_SCRIPT: usize = 5;
/// Enough for what is added to the arguments: the path, interpreters and the auxiliary vector.
const LOADER_BYTES: usize = 16 << 10;

/// A program to start.
#[derive(Clone, Debug)]
pub struct Launch {
    /// Its path.
    pub path: Vec<u8>,
    /// `argv`.
    pub arguments: Vec<Vec<u8>>,
    /// `envp`, each as `NAME=value`.
    pub environment: Vec<Vec<u8>>,
    /// The working directory, as an absolute path.
    pub directory: Vec<u8>,
    /// The user that it believes it is.
    pub user: u32,
    /// That user's group.
    pub group: u32,
    /// Seeds its randomness.
    pub seed: u64,
    /// Where its wall clock starts, in seconds since 1970.
    pub clock: u64,
    /// Files to put in place first, in order.
    pub files: Vec<Placement>,
    /// Its changes to files are made after that.
    pub variant: statewalk_model::Variant,
}

/// Why a program could not be started.
#[derive(Debug, thiserror::Error)]
pub enum LaunchError {
    /// The program, an interpreter that it names, or a file that a variant changes, could not be opened.
    #[error("{path}: {}", errno.description().unwrap_or("cannot be opened"))]
    Open {
        /// Which file.
        path: String,
        /// Why not.
        errno: Errno,
    },
    /// The user that the target believes it is may not execute it, though root may.
    #[error(
        "{path}: user {user} may not execute it, or may not enter a folder on the way; \
         change those permissions, or choose another --user"
    )]
    Forbidden {
        /// Which file.
        path: String,
        /// That user's id.
        user: u32,
    },
    /// A file could not be put in place.
    #[error(
        "cannot place {:?} at {:?}: {}; correct --file",
        file.source, file.path, errno.description().unwrap_or("failed")
    )]
    Place {
        /// Which file.
        file: Placement,
        /// Why not.
        errno: Errno,
    },
    /// The program could not be loaded.
    #[error("{path}: {error}")]
    Load {
        /// Which file.
        path: String,
        /// Why not.
        error: LoadError,
    },
}

impl Kernel {
    /// Starts a process, which runs at the next [`Kernel::run`].
    pub fn launch(
        &mut self,
        machine: &mut Machine,
        outside: &mut Outside,
        launch: Launch,
    ) -> Result<(), LaunchError> {
        self.boot_time = launch.clock.saturating_mul(SECOND);
        let id = self.new_id();
        let mut descriptors = Descriptors::default();
        for (fd, file) in (0..).zip(fs::open_standard_streams(self)) {
            descriptors.replace(fd, Some(Descriptor { file, close_on_exec: false }));
        }
        let sanitizer_options = Rc::new(SanitizerOptions::among(&launch.environment));
        let process = self.processes.insert(Process {
            id,
            parent: SHELL,
            group: SHELL,
            session: SHELL,
            program: Rc::new(Program { sanitizer_options, ..Program::default() }),
            space: Space::default(),
            layout: Layout::default(),
            binding: None,
            views: Default::default(),
            descriptors,
            fs: fs::FsContext::new(&launch.directory),
            credentials: Rc::new(Credentials::new(launch.user, launch.group)),
            limits: Rc::default(),
            settings: Default::default(),
            signals: Default::default(),
            timers: Default::default(),
            random: Random(launch.seed),
            counters: Rc::default(),
            exit_signal: abi::SIGCHLD,
            lender: None,
            status: None,
        });
        let thread = self.threads.insert(Thread {
            id,
            process,
            name: [0; 16],
            context: Context::new(0, 0),
            blocked: None,
            serves: None,
            waiting: None,
            signals: Default::default(),
            clear_id: 0,
            robust_list: 0,
            sandbox: Default::default(),
        });
        self.switch_to(process, machine, outside);
        outside.lookups.start = launch.directory[..].into();
        let mut call =
            Call { kernel: self, machine, outside, thread, process, attempt: Attempt::default() };
        for file in launch.files {
            fs::place(&mut call, &file)
                .map_err(|stop| LaunchError::Place { file, errno: errno_of(stop) })?;
        }
        fs::vary(&mut call, &launch.variant).map_err(|(path, stop)| LaunchError::Open {
            path: name_of(path),
            errno: errno_of(*stop),
        })?;
        if fs::is_only_for_others(&mut call, &launch.path) {
            return Err(LaunchError::Forbidden { path: name_of(&launch.path), user: launch.user });
        }
        execute(&mut call, abi::AT_FDCWD, &launch.path, launch.arguments, launch.environment)
    }

    /// The executable of the oldest process.
    pub fn program(&self) -> Option<&[u8]> {
        self.processes.iter().next().map(|(_, process)| &process.program.path[..])
    }
}

pub(crate) fn execve(
    call: &mut Call,
    path: Address,
    arguments: Address,
    environment: Address,
) -> Reply {
    execveat(call, abi::AT_FDCWD, path, arguments, environment, 0)
}

pub(crate) fn execveat(
    call: &mut Call,
    directory: Fd,
    path: Address,
    arguments: Address,
    environment: Address,
    flags: u32,
) -> Reply {
    let path = call.read_string(path, abi::PATH_MAX as usize)?;
    if path.is_empty() && flags & abi::AT_EMPTY_PATH == 0 {
        return Err(Errno::ENOENT.into());
    }
    let mut room = MOST_ARGUMENT_BYTES - LOADER_BYTES;
    let (mut arguments, environment) =
        (read_list(call, arguments, &mut room)?, read_list(call, environment, &mut room)?);
    if arguments.is_empty() {
        // Linux does this so that no program takes its environment for arguments.
        arguments.push(Vec::new());
    }
    match execute(call, directory, &path, arguments, environment) {
        Ok(()) => Err(Stop::Diverted),
        Err(LaunchError::Open { errno, .. } | LaunchError::Place { errno, .. }) => {
            Err(errno.into())
        }
        Err(LaunchError::Load {
            error: LoadError::Map(_) | LoadError::TooManyArguments, ..
        }) => {
            // The old program is already gone.
            exit::end_process(call, abi::SIGKILL as i32);
            Err(Stop::Diverted)
        }
        Err(LaunchError::Forbidden { .. }) => Err(Errno::EACCES.into()),
        Err(LaunchError::Load { .. }) => Err(Errno::ENOEXEC.into()),
    }
}

fn read_list(call: &Call, mut array: Address, room: &mut usize) -> Reply<Vec<Vec<u8>>> {
    let mut list = Vec::new();
    while let Some(address @ 1..) = call.read_optional::<Address>(array)? {
        let item = call.read_string(address, LONGEST_ARGUMENT).map_err(|stop| match stop {
            Stop::Error(Errno::ENAMETOOLONG) => Errno::E2BIG.into(),
            other => other,
        })?;
        *room = room.checked_sub(item.len() + 9).ok_or(Errno::E2BIG)?;
        list.push(item);
        array = array.wrapping_add(8);
    }
    Ok(list)
}

fn name_of(path: &[u8]) -> String {
    String::from_utf8_lossy(path).into_owned()
}

fn errno_of(stop: Stop) -> Errno {
    if let Stop::Error(errno) = stop { errno } else { Errno::EACCES }
}

fn open(call: &mut Call, directory: Fd, path: &[u8]) -> Result<fs::Runnable, LaunchError> {
    fs::open_executable(call, directory, path)
        .map_err(|stop| LaunchError::Open { path: name_of(path), errno: errno_of(stop) })
}

/// The interpreter that a script's first line names, and its argument if it has one.
fn script_command(file: &HostFile) -> Option<Vec<Vec<u8>>> {
    let mut start = [0; 256];
    let length = file.read_at(0, &mut start);
    let line =
        start[..length].strip_prefix(b"#!")?.split(|&byte| byte == b'\n').next()?.trim_ascii();
    let words =
        line.splitn(2, |&byte| byte == b' ' || byte == b'\t').filter(|word| !word.is_empty());
    Some(words.map(|word| word.trim_ascii().to_vec()).collect::<Vec<_>>())
        .filter(|words| !words.is_empty())
}

/// Replaces the caller's program.
fn execute(
    call: &mut Call,
    directory: Fd,
    path: &[u8],
    mut arguments: Vec<Vec<u8>>,
    environment: Vec<Vec<u8>>,
) -> Result<(), LaunchError> {
    let mut runnable = open(call, directory, path)?;
    // An interpreter has to be able to open the script.
    let mut script = match path {
        _ if directory == abi::AT_FDCWD || path.starts_with(b"/") => path.to_vec(),
        b"" => format!("/dev/fd/{directory}").into_bytes(),
        _ => [format!("/dev/fd/{directory}/").as_bytes(), path].concat(),
    };
    for depth in 0.. {
        let Some(command) = script_command(&runnable.file) else { break };
        if depth == DEEPEST_SCRIPT {
            return Err(LaunchError::Open { path: name_of(path), errno: Errno::ELOOP });
        }
        runnable = open(call, abi::AT_FDCWD, &command[0])?;
        let last = std::mem::replace(&mut script, command[0].clone());
        arguments.splice(..arguments.len().min(1), command.into_iter().chain([last]));
    }
    let fs::Runnable { file, set_ids, node } = runnable;
    let resolved = file.path().as_os_str().as_bytes().to_vec();
    let failed = |error| LaunchError::Load { path: name_of(&resolved), error };
    let executable = Executable::parse(file).map_err(failed)?;
    let interpreter =
        executable.interpreter().map(|path| open(call, abi::AT_FDCWD, path)).transpose()?;
    let interpreter =
        interpreter.map(|found| Executable::parse(found.file)).transpose().map_err(failed)?;

    spawn::return_memory(call);
    exit::end_other_threads(call);
    let process = call.process_mut();
    let set_ids = if process.settings.no_new_privileges { [None; 2] } else { set_ids };
    Rc::make_mut(&mut process.credentials).execute(set_ids);
    let Credentials { user, group, .. } = *call.process().credentials;
    let mut random = [0; 16];
    call.process_mut().random.fill(&mut random);
    let ids = [user.real, user.effective, group.real, group.effective];
    let given = Arguments { path, arguments: &arguments, environment: &environment, ids, random };
    call.process_mut().counters = Rc::default();
    let image = call.machine.load(&executable, interpreter.as_ref(), given).map_err(failed)?;

    let process = call.process_mut();
    let (node, auxiliary) = (Some(node), image.auxiliary);
    let sanitizer_options = process.program.sanitizer_options.clone();
    process.program = Rc::new(Program {
        path: resolved,
        node,
        arguments,
        environment,
        sanitizer_options,
        auxiliary,
    });
    process.layout = Layout { stack: image.stack, heap: image.heap..image.heap };
    process.signals.drop_handlers();
    process.timers.drop_posix();
    let id = process.id;
    close_marked_descriptors(call);
    let thread = call.thread_mut();
    let mut name = [0; 16];
    for (to, from) in
        name[..15].iter_mut().zip(path.rsplit(|&byte| byte == b'/').next().unwrap_or(path))
    {
        *to = *from;
    }
    let signals = thread.signals.for_child(false);
    *thread = Thread {
        id,
        process: thread.process,
        name,
        context: image.context,
        blocked: None,
        serves: None,
        waiting: None,
        signals,
        clear_id: 0,
        robust_list: 0,
        sandbox: thread.sandbox.clone(),
    };
    binding::begin(call, image.loader_settings);
    Ok(())
}

/// Closes those that are marked close-on-exec.
pub(super) fn close_marked_descriptors(call: &mut Call) {
    let (id, descriptors) = (call.process().id, call.process().descriptors.clone());
    for (fd, descriptor) in descriptors.iter().filter(|(_, descriptor)| descriptor.close_on_exec) {
        call.process_mut().descriptors.replace(fd, None);
        fs::release_record_locks(call.kernel, id, descriptor.file);
        call.kernel.release(descriptor.file);
    }
}
