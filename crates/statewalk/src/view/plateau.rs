//! Notices that a campaign has all but stopped finding edges, and says what would help.

use std::path::Path;

use statewalk_model::Target;
use statewalk_model::text::quoted;

/// No advice comes before the edges have stood still for so many seconds.
const SHORTEST: f64 = 45.0;
/// Growth by less than one part in so many counts as standing still.
const SLIGHT: u64 = 50;
const LARGEST_CONFIGURATION: u64 = 1 << 20;

pub struct Plateau {
    /// None once it has been given.
    advice: Option<String>,
    /// The edges and the time at the last growth.
    since: (u64, f64),
}

impl Plateau {
    pub fn new(target: &Target, folder: &Path, is_varied: bool) -> Self {
        let blockers =
            format!("`statewalk coverage {}` shows what blocks the rest", quoted(folder));
        let is_text = |path: &Path| {
            path.metadata().is_ok_and(|it| it.is_file() && it.len() <= LARGEST_CONFIGURATION)
                && std::fs::read(path).is_ok_and(|it| !it.contains(&0) && !it.starts_with(b"-----"))
        };
        let words = target.command.iter().skip(1).map(|word| word.to_string_lossy());
        let mut paths =
            words.map(|it| target.directory.join(it.rsplit('=').next().unwrap_or_default()));
        let here = std::env::current_dir().unwrap_or_default();
        let varied = match paths.find(|path| is_text(path)) {
            Some(path) => quoted(path.strip_prefix(here).unwrap_or(&path)),
            None => "arguments".into(),
        };
        let advice = match is_varied {
            true => format!("few new edges lately; {blockers}"),
            false => format!(
                "few new edges lately; most servers have more code behind their settings\n\
                 Continue with --vary {varied} to fuzz those too. {blockers}."
            ),
        };
        Self { advice: Some(advice), since: (0, 0.0) }
    }

    /// Gives the advice once, when `edges` have stood still for half of the campaign's `seconds`.
    pub fn advice(&mut self, edges: u64, seconds: f64) -> Option<String> {
        if edges > self.since.0 + self.since.0 / SLIGHT {
            self.since = (edges, seconds);
        }
        let still = seconds - self.since.1;
        self.advice.take_if(|_| edges > 0 && still >= SHORTEST.max(seconds / 2.0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn advice_comes_once_and_names_the_configuration() {
        let target = Target::new(["server", "-c", "Cargo.toml"].map(Into::into).into()).unwrap();
        let mut plateau = Plateau::new(&target, "out".as_ref(), false);
        let samples = [(100, 1.0), (200, 60.0), (201, 110.0), (202, 125.0), (202, 500.0)];
        let [a, b, c, advice, e] = samples.map(|(edges, seconds)| plateau.advice(edges, seconds));
        assert_eq!([a, b, c, e], [None, None, None, None]);
        assert!(advice.unwrap().contains("--vary Cargo.toml"));
    }
}
