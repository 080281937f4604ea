//! `statewalk-c++`, under a name that Cargo can install: it allows no `+` in one.

fn main() -> std::process::ExitCode {
    statewalk_instrument::wrapper_main()
}
