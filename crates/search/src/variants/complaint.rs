//! What a target prints when it does not like a setting.

use statewalk_model::TrialStart;

use super::vocabulary::ascii;

const MOST_LINES: usize = 200;

/// The lines of `output`, without the numbers of lines, times and processes.
pub fn lines(output: &[u8]) -> Vec<String> {
    let line = |line: &str| line.trim().replace(|it: char| it.is_ascii_digit(), "");
    ascii(output).lines().map(line).filter(|line| !line.is_empty()).take(MOST_LINES).collect()
}

/// Lines that a start has printed, and the usual one has not.
#[derive(Clone, Default)]
pub struct Complaint(pub Vec<String>);

impl Complaint {
    /// Whether all of it is among `lines`, with any word in the marker's place.
    pub fn is_among(&self, lines: &[String]) -> bool {
        let matches = |own: &String, line: &String| match own.split_once(TrialStart::MARKER) {
            Some((start, _)) => {
                let end = own.rsplit(TrialStart::MARKER).next().unwrap_or_default();
                line.starts_with(start) && line.ends_with(end)
            }
            None => own == line,
        };
        !self.0.is_empty() && self.0.iter().all(|own| lines.iter().any(|line| matches(own, line)))
    }
}
