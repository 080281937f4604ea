//! Numbers as people read them, in a page and in a terminal alike.

use statewalk_campaign::Status;
use statewalk_model::text::grouped;

/// Seconds as `h:mm:ss`.
pub fn clock(seconds: f64) -> String {
    let seconds = seconds as u64;
    format!("{}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60)
}

/// `1234567` as `1.2M`, where there is little room.
pub fn compact(number: u64) -> String {
    let units = [(1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")];
    match units.into_iter().find(|&(size, _)| number as f64 >= size && number >= 10_000) {
        Some((size, unit)) => format!("{}{unit}", (number as f64 / size * 10.0).floor() / 10.0),
        None => grouped(number),
    }
}

/// The stability of a campaign, in per cent.
pub fn stability(status: &Status) -> String {
    match status.stability_samples {
        0 => "unknown".into(),
        // Rounded down, so that 100% means every sample.
        _ => format!("{}%", (status.stability * 1000.0).floor() / 10.0),
    }
}

/// `src/a/b.c:7` as `b.c:7`.
pub fn short_location(location: &str) -> &str {
    location.rsplit('/').next().unwrap_or(location)
}
