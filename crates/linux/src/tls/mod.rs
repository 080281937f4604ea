//! Hooks a peer's TLS library, so that what it is about to encrypt is a flight.
//!
//! A handshake message is taken before the library adds it to the hash of the handshake. So both
//! sides hash the edited message, and their `Finished` messages still agree.

mod gnutls;
mod openssl;
mod writes;

use linux_raw_sys::general as abi;
use statewalk_machine::Library;

use crate::call::{Address, Call, Reply};
use crate::process::Blocked;
use crate::shim::Held;
use crate::wait::{Channel, Wait};
use crate::{Kernel, memory};

/// The bytes of a handshake message's header: its type and length, and in DTLS its fragment too.
const TLS_HEADER: u64 = 4;
const DTLS_HEADER: u64 = 12;

/// The functions that are hooked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Hook {
    OpensslHandshake,
    OpensslWrite,
    GnutlsHandshake,
    GnutlsWrite,
}

impl Hook {
    const ALL: [Self; 4] =
        [Self::OpensslHandshake, Self::OpensslWrite, Self::GnutlsHandshake, Self::GnutlsWrite];

    /// What the thread at this hook is about to send, if anything.
    fn message(self, call: &mut Call) -> Option<Message> {
        match self {
            Self::OpensslHandshake => openssl::Handshake::of(call).map(Message::OpensslHandshake),
            Self::GnutlsHandshake => gnutls::Handshake::of(call).map(Message::GnutlsHandshake),
            Self::OpensslWrite => writes::Write::of_openssl(call).map(Message::Write),
            Self::GnutlsWrite => writes::Write::of_gnutls(call).map(Message::Write),
        }
    }

    /// Lets the thread that waits here go on, to send `bytes` in place of its flight.
    pub fn release(self, call: &mut Call, bytes: &[u8]) {
        let hook = call.thread().context.registers.instruction_pointer();
        if let Some(message) = self.message(call) {
            // A message that cannot be changed is sent as it is.
            let _ = message.replace(call, bytes);
        }
        let context = &mut call.thread_mut().context;
        // A write that is dropped has returned already.
        if context.registers.instruction_pointer() == hook {
            context.pass_hook();
        }
    }
}

#[derive(Clone, Copy)]
enum Message {
    OpensslHandshake(openssl::Handshake),
    GnutlsHandshake(gnutls::Handshake),
    Write(writes::Write),
}

impl Message {
    /// The address and the length of the bytes that are the flight.
    fn flight(self) -> (Address, u64) {
        match self {
            Self::OpensslHandshake(message) => message.flight(),
            Self::GnutlsHandshake(message) => message.flight(),
            Self::Write(message) => message.flight(),
        }
    }

    fn replace(self, call: &mut Call, bytes: &[u8]) -> Reply<()> {
        let (start, length) = self.flight();
        match self {
            _ if call.machine.view(start, length as usize)? == bytes => Ok(()),
            Self::OpensslHandshake(message) => message.replace(call, bytes),
            Self::GnutlsHandshake(message) => message.replace(call, bytes),
            Self::Write(message) => message.replace(call, bytes),
        }
    }
}

/// The functions to hook in a file that has OpenSSL or GnuTLS in it, each with its label.
pub fn tls_hooks(library: &Library) -> Vec<(u64, u32)> {
    let hooks = openssl::hooks(library).into_iter().chain(gnutls::hooks(library));
    hooks.map(|(address, hook)| (address, hook as u32)).collect()
}

impl Kernel {
    /// Makes flights of what the hooked libraries send from now on. Says whether that is new.
    pub fn hold_plaintext(&mut self) -> bool {
        !std::mem::replace(&mut self.holds_plaintext, true)
    }
}

/// Sees to a thread that has come to the hook with `label`. Says whether it now waits there.
///
/// This takes no time and no fuel, so a hook that holds nothing leaves no trace in a run.
pub(crate) fn meet_hook(call: &mut Call, label: u32) -> bool {
    let hook = Hook::ALL.get(label as usize).filter(|_| call.kernel.holds_plaintext);
    if matches!(hook, Some(Hook::OpensslWrite | Hook::GnutlsWrite)) && writes::finish(call) {
        return false;
    }
    let held = hook.and_then(|&hook| {
        let flight = hook.message(call)?.flight();
        Held::at_hook(call, flight, hook)
    });
    let (attempt, thread) = (call.attempt, call.thread_mut());
    match held {
        Some(held) => {
            let wait = Wait::on(Channel::Flight(held), None);
            thread.blocked = Some(Blocked { wait, attempt, woken: false, is_at_hook: true });
        }
        None => thread.context.pass_hook(),
    }
    held.is_some()
}

fn arguments(call: &Call) -> [u64; 4] {
    call.thread().context.registers.function_arguments()
}

/// Has the function at which the thread waits take `bytes` as its second and third argument, with
/// its return address at `stack`. Gives the address of their copy.
///
/// The copy is never freed: the library may need it later, and a rewind takes it away.
fn pass_copy(call: &mut Call, bytes: &[u8], stack: Address) -> Reply<Address> {
    let (access, flags) = (abi::PROT_READ | abi::PROT_WRITE, abi::MAP_PRIVATE | abi::MAP_ANONYMOUS);
    let copy = memory::mmap(call, 0, bytes.len().max(1) as u64, access, flags, -1, 0)?;
    call.write(copy, bytes)?;
    let [first, _, _, fourth] = arguments(call);
    let registers = &mut call.thread_mut().context.registers;
    let function = registers.instruction_pointer();
    registers.enter_function(function, stack, [first, copy, bytes.len() as u64, fourth]);
    Ok(copy)
}

/// A length as the header of a handshake message has it.
fn three_bytes(length: u64) -> [u8; 3] {
    let [.., high, middle, low] = length.to_be_bytes();
    [high, middle, low]
}
