//! The statistics files that AFL++'s `afl-whatsup` and `afl-plot` read.

use crate::{Sample, Status};

const SETUP: &str = "# Written by statewalk, for afl-whatsup. The target is in target.json.\n";
const PLOT_HEAD: &str = "# relative_time, cycles_done, cur_item, corpus_count, pending_total, \
    pending_favs, map_size, saved_crashes, saved_hangs, max_depth, execs_per_sec, total_execs, \
    edges_found\n";
const LONGEST_BANNER: usize = 64;

/// Each file's name and text. The last of `samples` is the present.
pub(crate) fn files(
    program: &str,
    samples: &[Sample],
    status: &Status,
) -> [(&'static str, String); 3] {
    [
        ("fuzzer_stats", stats(program, samples, status)),
        ("plot_data", plot(samples)),
        ("fuzzer_setup", SETUP.into()),
    ]
}

fn coverage(sample: &Sample) -> String {
    format!("{:.2}%", 100.0 * sample.edges as f64 / sample.total_edges.max(1) as f64)
}

fn stats(program: &str, samples: &[Sample], status: &Status) -> String {
    let now = samples.last().copied().unwrap_or_default();
    let first = samples.first().unwrap_or(&now);
    let minute_ago = samples.iter().rfind(|old| old.seconds <= now.seconds - 60.0).unwrap_or(first);
    // afl-whatsup runs the file as shell, and afl-plot pastes the banner into HTML.
    let safe = |c: char| if c.is_ascii_alphanumeric() || "._-+".contains(c) { c } else { '_' };
    let numbers = [
        ("start_time", now.time.saturating_sub(status.elapsed_seconds as u64)),
        ("last_update", now.time),
        ("run_time", now.seconds.ceil() as u64),
        ("fuzzer_pid", std::process::id().into()),
        // afl-whatsup divides by these two, and stops at a zero.
        ("execs_done", now.runs.max(1)),
        ("corpus_count", now.corpus.max(1)),
        ("saved_crashes", now.crashes),
        ("saved_hangs", now.hangs),
        ("last_find", now.last_entry),
        ("last_crash", now.last_crash),
        ("last_hang", now.last_hang),
        ("edges_found", now.edges),
        ("total_edges", now.total_edges),
        ("peak_rss_mb", status.peak_memory_bytes >> 20),
    ];
    let texts = [
        ("execs_per_sec", format!("{:.2}", now.rate_since(first))),
        ("execs_ps_last_min", format!("{:.2}", now.rate_since(minute_ago))),
        ("stability", format!("{:.2}%", 100.0 * status.stability)),
        ("bitmap_cvg", coverage(&now)),
        ("afl_banner", program.chars().map(safe).take(LONGEST_BANNER).collect()),
        ("afl_version", concat!("statewalk-", env!("CARGO_PKG_VERSION")).into()),
    ];
    // The search has no cycles, no place in a queue and no timeout, but the tools need the keys.
    let absent = [
        "cycles_done",
        "cycles_wo_finds",
        "cur_item",
        "pending_favs",
        "pending_total",
        "exec_timeout",
    ];
    let numbers = numbers.into_iter().chain(absent.map(|key| (key, 0)));
    let rows = numbers.map(|(key, number)| (key, number.to_string())).chain(texts);
    rows.map(|(key, value)| format!("{key:<17} : {value}\n")).collect()
}

/// Times are whole seconds there, so each second gets its last sample.
fn plot(samples: &[Sample]) -> String {
    let second = |sample: &Sample| sample.seconds.ceil() as u64;
    let mut text = String::from(PLOT_HEAD);
    let mut before = None;
    for sample in samples.chunk_by(|a, b| second(a) == second(b)).filter_map(<[_]>::last) {
        let Sample { corpus, crashes, hangs, runs, edges, .. } = sample;
        let rate = before.replace(sample).map_or(0.0, |before| sample.rate_since(before));
        text += &format!(
            "{}, 0, 0, {corpus}, 0, 0, {}, {crashes}, {hangs}, 0, {rate:.2}, {runs}, {edges}\n",
            second(sample),
            coverage(sample),
        );
    }
    text
}
