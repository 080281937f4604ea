//! The emulated kernel, as plain data.
