//! Makes the first conversations with each socket, backend and served file, for mutation to build on.

mod backends;
mod files;
mod sockets;

pub use backends::Backends;
pub use files::Files;
pub use sockets::Sockets;
