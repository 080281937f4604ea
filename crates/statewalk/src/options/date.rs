//! The date at which a target's clock starts, as people type it.

use std::time::UNIX_EPOCH;

use statewalk_model::Target;

const ADVICE: &str = "give a date in UTC from 1970 to 2199, such as 2027-01-15 or \
    2027-01-15T08:00:00Z; seconds since 1970, such as @1800000000; or `now`";

/// The seconds since 1970.
pub fn parse(text: &str) -> Result<u64, &'static str> {
    let text = text.trim().to_ascii_uppercase();
    let written = |text: &str| {
        Some(humantime::parse_rfc3339_weak(text).ok()?.duration_since(UNIX_EPOCH).ok()?.as_secs())
    };
    let seconds = match text.strip_prefix('@') {
        Some(seconds) => seconds.parse().ok(),
        None if text == "NOW" => Some(Target::present_clock()),
        // A shorter number is more likely a year, or a date without its dashes.
        None if text.len() > "20270115".len() && !text.contains('-') => text.parse().ok(),
        None => ["", ":00", "T00:00:00"].iter().find_map(|rest| written(&format!("{text}{rest}"))),
    };
    seconds.filter(|&seconds| seconds < Target::LATEST_CLOCK).ok_or(ADVICE)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dates() {
        for text in ["2027-01-15T08:00:00Z", "2027-01-15 08:00", "@1800000000", "1800000000"] {
            assert_eq!(
                parse(text).map(statewalk_model::text::date).as_deref(),
                Ok("2027-01-15T08:00:00Z"),
                "{text}"
            );
        }
        assert_eq!(parse("1970-01-02"), Ok(86_400));
        let offset = "2027-01-15T08:00:00+02:00";
        for bad in ["", "2027", "20270115", "2027-02-30", "1969-12-31", "2200-01-01", "@-1", offset]
        {
            assert_eq!(parse(bad), Err(ADVICE), "{bad}");
        }
        assert_eq!(parse(&"é".repeat(12)), Err(ADVICE));
    }
}
