//! Makes the first conversations with each socket and backend, which mutation then builds on.

mod backends;
mod sockets;

pub use backends::Backends;
pub use sockets::Sockets;
