//! clang with statewalk's instrumentation. Through a link named `statewalk-c++`, it is clang++.

fn main() -> std::process::ExitCode {
    statewalk_instrument::wrapper_main()
}
