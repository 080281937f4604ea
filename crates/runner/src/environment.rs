//! Turns a [`Target`] into what the kernel launches: a path, and an environment with the options
//! that sanitizers need here.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use statewalk_linux::{LARGEST_PROMISE, Launch, REPORT_PATH};
use statewalk_model::Target;

/// Defaults, which the user's own options override. Releasing memory would read the clock.
const DEFAULTS: [(&str, &str); 3] = [
    (
        "ASAN_OPTIONS",
        "detect_odr_violation=0:allocator_release_to_os_interval_ms=-1:print_legend=0",
    ),
    ("UBSAN_OPTIONS", "print_stacktrace=1:halt_on_error=1"),
    ("MSAN_OPTIONS", "halt_on_error=1"),
];

/// The leak check needs ptrace, and symbols are looked up outside the guest.
const REQUIRED: &str = "detect_leaks=0:symbolize=0:color=never:log_exe_name=0:log_to_syslog=0";

/// The path and the environment with which `target` is started. A libFuzzer harness gets other
/// options.
///
/// With `detailed`, ASan records a stack for each allocation and finds stack use after return.
/// Both dirty pages in every run, which a search cannot afford.
pub fn launch(target: &Target, detailed: bool, is_harness: bool) -> Result<Launch, String> {
    let given = |name: &str| {
        target.environment.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_os_str())
    };
    let mut added: Vec<(OsString, OsString)> = Vec::new();
    // libFuzzer reports leaks, and one request for more than the limit. Any other target is
    // refused what Linux would refuse it, and is left to deal with that.
    let checks_leaks = is_harness
        && !["ASAN_OPTIONS", "LSAN_OPTIONS"].into_iter().filter_map(given).any(turns_leaks_off);
    let largest = target.limits.memory.max(if is_harness { 1 << 20 } else { LARGEST_PROMISE });
    let allocator = format!(
        "allocator_may_return_null={}:max_allocation_size_mb={}",
        u8::from(!is_harness),
        largest >> 20
    );
    // The values are as long either way, so that the target's memory is laid out the same.
    let depth = if detailed || checks_leaks { "30" } else { "00" };
    let fake_frames = u8::from(detailed);
    for (name, defaults) in DEFAULTS {
        let mut options =
            OsString::from(format!("{defaults}:{allocator}:malloc_context_size={depth}:"));
        if name == "ASAN_OPTIONS" {
            options.push(format!("detect_stack_use_after_return={fake_frames}:"));
        }
        options.push(given(name).unwrap_or_default());
        options.push(format!(":{REQUIRED}:log_path={REPORT_PATH}"));
        added.push((name.into(), options));
    }
    if checks_leaks {
        // The harness's own check cannot tell this from ASAN_OPTIONS, which turns LeakSanitizer off.
        added.push(("STATEWALK_CHECK_LEAKS".into(), "1".into()));
    }
    // Older versions of OpenSSL have rdrand and rdseed where they cannot be told from data.
    if given("OPENSSL_ia32cap").is_none() {
        added.push(("OPENSSL_ia32cap".into(), "~0x4000000000000000:~0x40000".into()));
    }
    let kept =
        target.environment.iter().filter(|(key, _)| added.iter().all(|(name, _)| name != key));
    Ok(Launch {
        path: target.program()?.into_os_string().into_vec(),
        arguments: target.command.iter().map(|argument| argument.as_bytes().to_vec()).collect(),
        environment: kept
            .chain(&added)
            .map(|(name, value)| [name.as_bytes(), b"=", value.as_bytes()].concat())
            .collect(),
        directory: target.directory.as_os_str().as_bytes().to_vec(),
        user: target.user,
        group: target.group,
        seed: target.seed,
        clock: target.clock,
        files: target.files.clone(),
        variant: Default::default(),
    })
}

fn turns_leaks_off(options: &OsStr) -> bool {
    let options = options.to_string_lossy();
    let mut values =
        options.rsplit([':', ',', ' ']).filter_map(|it| it.strip_prefix("detect_leaks="));
    matches!(values.next(), Some("0" | "false" | "no"))
}

/// `target` as if its user had turned the check for stack use after return off.
pub(crate) fn without_fake_frames(target: &Target) -> Target {
    let (mut changed, mut options) = (target.clone(), OsString::new());
    for (_, given) in changed.environment.extract_if(.., |(name, _)| name == "ASAN_OPTIONS") {
        options = given;
    }
    options.push(":detect_stack_use_after_return=0");
    changed.environment.push(("ASAN_OPTIONS".into(), options));
    changed
}
