//! Runs x86-64 Linux programs inside this process and rewinds their memory.
