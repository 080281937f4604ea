//! The compiler wrapper and the C shim that it links into targets.

pub mod abi;
