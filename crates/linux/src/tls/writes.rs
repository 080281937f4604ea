//! Edits the application data that a program gives to its TLS library.
//!
//! The program must hear that its own bytes were sent, whatever their replacement's length. So the
//! library's function is made to return to its own hook, where the result is corrected.

use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::{arguments, pass_copy};
use crate::call::{Address, Call, Reply};

const WORD: u64 = size_of::<u64>() as u64;
/// Tells a return from a call, which has a return address at the top of the stack. It is no address.
const MARK: u64 = u64::from_le_bytes(*b"plaintxt");

/// A call that takes a connection, bytes and their length.
#[derive(Clone, Copy)]
pub(super) struct Write {
    data: Address,
    promise: Promise,
}

/// What the caller is to be told. It lies on the stack during the call, below the return address.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Promise {
    mark: u64,
    length: u64,
    /// Where the function stores the length. If this is null, it returns the length.
    length_at: Address,
}

impl Write {
    /// `int ssl3_write(ssl, data, length, &written)`, through which `SSL_write` and its kin go.
    pub(super) fn of_openssl(call: &Call) -> Option<Self> {
        let [.., length_at] = arguments(call);
        Self::new(call, length_at)
    }

    /// `ssize_t gnutls_record_send2(session, data, length, padding, flags)`.
    pub(super) fn of_gnutls(call: &Call) -> Option<Self> {
        Self::new(call, 0)
    }

    /// A write of nothing only drives the handshake, or resumes an earlier write.
    fn new(call: &Call, length_at: Address) -> Option<Self> {
        let [_, data, length, _] = arguments(call);
        (length > 0).then_some(Self { data, promise: Promise { mark: MARK, length, length_at } })
    }

    pub(super) fn flight(self) -> (Address, u64) {
        (self.data, self.promise.length)
    }

    pub(super) fn replace(self, call: &mut Call, bytes: &[u8]) -> Reply<()> {
        let registers = &call.thread().context.registers;
        let (hook, stack) = (registers.instruction_pointer(), registers.stack_pointer());
        if bytes.is_empty() {
            let result = self.promise.keep(call)?;
            return leave(call, stack, result);
        }
        // Four words keep the stack aligned.
        let frame = stack.wrapping_sub(WORD + size_of::<Promise>() as u64);
        call.write(frame, &hook)?;
        call.write(frame + WORD, &self.promise)?;
        pass_copy(call, bytes, frame).map(drop)
    }
}

impl Promise {
    /// Says that all was sent. Gives the function's result.
    fn keep(self, call: &mut Call) -> Reply {
        if self.length_at == 0 {
            return Ok(self.length);
        }
        call.write(self.length_at, &self.length).map(|()| 1)
    }
}

/// Sends the thread back to the caller, if it has come to the hook by returning from an edited write.
pub(super) fn finish(call: &mut Call) -> bool {
    let registers = &call.thread().context.registers;
    let (stack, result) = (registers.stack_pointer(), registers.function_result());
    let Some(promise) = call.read::<Promise>(stack).ok().filter(|it| it.mark == MARK) else {
        return false;
    };
    // Neither library sends more at once than an `int` can count.
    let result = if result as i32 > 0 { promise.keep(call).unwrap_or(result) } else { result };
    leave(call, stack + size_of::<Promise>() as u64, result).is_ok()
}

/// Returns `result` to the address at `stack`.
fn leave(call: &mut Call, stack: Address, result: u64) -> Reply<()> {
    let caller = call.read(stack)?;
    call.thread_mut().context.registers.leave_function(caller, stack + WORD, result);
    Ok(())
}
