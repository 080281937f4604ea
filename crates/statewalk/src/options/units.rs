//! Quantities, as people type them.

use std::time::Duration;

use statewalk_model::{Listen, Transport};

/// Limits stay this far below the largest integer, so that multiples of them do too.
const LARGEST_LIMIT: u64 = 1 << 50;

/// Splits `1.5h30m` into 1.5, `h` and `30m`.
fn quantity(text: &str) -> Option<(f64, &str, &str)> {
    let numeric = |c: char| c.is_ascii_digit() || c == '.' || c == '_';
    let (number, rest) = text.split_at(text.find(|c| !numeric(c)).unwrap_or(text.len()));
    let (unit, rest) = rest.split_at(rest.find(numeric).unwrap_or(rest.len()));
    Some((number.replace('_', "").parse().ok()?, unit.trim(), rest))
}

fn scaled(text: &str, scale: impl Fn(&str) -> Option<f64>) -> Option<u64> {
    let (number, unit, "") = quantity(text.trim())? else { return None };
    let value = number * scale(&unit.to_ascii_lowercase())?;
    (value <= LARGEST_LIMIT as f64).then_some(value.round() as u64)
}

pub fn duration(text: &str) -> Result<Duration, String> {
    let parse = || {
        let (mut rest, mut seconds) = (text.trim(), 0.0);
        loop {
            let (number, unit, after) = quantity(rest)?;
            seconds += number
                * match unit {
                    "ms" => 0.001,
                    "" | "s" | "sec" => 1.0,
                    "m" | "min" => 60.0,
                    "h" => 3600.0,
                    "d" => 86400.0,
                    _ => return None,
                };
            if after.is_empty() {
                return Duration::try_from_secs_f64(seconds).ok();
            }
            rest = after;
        }
    };
    parse().ok_or_else(|| "give a time such as 90s, 10m or 1h30m".into())
}

pub fn count(text: &str) -> Result<u64, String> {
    let scale = |unit: &str| {
        let power = ["", "k", "m", "g"].iter().position(|known| *known == unit)?;
        Some(1000_f64.powi(power as i32))
    };
    scaled(text, scale).ok_or_else(|| "give a number such as 50000, 50k or 2M".into())
}

pub fn budget(text: &str) -> Result<u64, String> {
    count(text).and_then(|n| if n > 0 { Ok(n) } else { Err("give a number above 0".into()) })
}

/// A bare number counts MiB, as in other fuzzers.
pub fn size(text: &str) -> Result<u64, String> {
    let scale = |unit: &str| {
        let unit = if unit.is_empty() { "m" } else { unit.trim_end_matches(['i', 'b']) };
        let power = ["k", "m", "g", "t"].iter().position(|known| *known == unit)?;
        Some(1024_f64.powi(power as i32 + 1))
    };
    let bytes = scaled(text, scale).filter(|&bytes| bytes > 0);
    bytes.ok_or_else(|| "give a size such as 512M or 4G".into())
}

/// An address may precede the port, as statewalk and AFLNet print it. It selects nothing.
pub fn listen(text: &str) -> Result<Listen, String> {
    let text = text.trim().to_ascii_lowercase();
    let named = Transport::ALL.into_iter().find_map(|it| Some((it, text.strip_prefix(it.name())?)));
    let (transport, rest) = named.map_or((None, text.as_str()), |(it, rest)| (Some(it), rest));
    if transport.is_some() && rest.is_empty() {
        return Ok(Listen { transport, port: None });
    }
    let port = match transport {
        Some(_) if rest.starts_with("://") => rest.rsplit([':', '/']).next(),
        Some(_) => rest.strip_prefix(':'),
        None => Some(rest),
    };
    match port.and_then(|port| port.parse().ok()) {
        Some(port) => Ok(Listen { transport, port: Some(port) }),
        None => Err(
            "give PORT, tcp:PORT, udp:PORT, or unix:N for a Unix socket as `check` numbers them"
                .into(),
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantities() {
        assert_eq!(duration("1h30m"), Ok(Duration::from_secs(5400)));
        assert_eq!(duration("1.5"), Ok(Duration::from_millis(1500)));
        assert_eq!(count("2M"), Ok(2_000_000));
        assert_eq!(size("512"), Ok(512 << 20));
        assert_eq!(size("1.5GiB"), Ok(3 << 29));
        for bad in ["", "-1", "s", "1x", "1..2", "é", &"9".repeat(400)] {
            assert!(duration(bad).is_err() && count(bad).is_err() && size(bad).is_err(), "{bad}");
        }
    }

    #[test]
    fn sockets() {
        let udp = Ok(Listen { transport: Some(Transport::Udp), port: Some(53) });
        for text in ["udp:53", "UDP://127.0.0.1/53", "udp://[::]:53"] {
            assert_eq!(listen(text), udp);
        }
        assert_eq!(listen("80"), Ok(Listen { transport: None, port: Some(80) }));
        for bad in ["", "65536", "tcp:", "tcp80", "quic:1", "éé"] {
            assert!(listen(bad).is_err(), "{bad}");
        }
    }
}
