//! What the user lets variants change.

use statewalk_model::{Setting, Variant};

use super::layout::names_around;
use super::vocabulary::{ascii, parts, words_in};

/// A file that may be varied.
#[derive(Clone)]
pub struct VariedFile {
    /// As a setting names it.
    pub path: Vec<u8>,
    /// What the host has in it.
    pub contents: Vec<u8>,
}

/// The bounds of all variants in a campaign.
#[derive(Clone, Default)]
pub struct Rules {
    /// The files that may change.
    pub files: Vec<VariedFile>,
    /// Whether arguments may be added.
    pub has_arguments: bool,
    /// The user's own variants.
    pub given: Vec<Variant>,
    /// The names of settings that are never added, changed or removed.
    pub pinned: Vec<String>,
    /// Names, values or both, that no variant may bring in.
    pub forbidden: Vec<String>,
}

/// Whether the words of `rule` are in `text`, one after another.
fn mentions(text: &str, rule: &str) -> bool {
    let words =
        |text: &str| -> Vec<String> { words_in(text).flat_map(parts).map(String::from).collect() };
    // `-a` and `-A` are two options.
    let is_same = |a: &String, b: &String| a == b || a.len() > 1 && a.eq_ignore_ascii_case(b);
    let (text, rule) = (words(text), words(rule));
    let is_rule = |window: &[String]| window.iter().zip(&rule).all(|(a, b)| is_same(a, b));
    !rule.is_empty() && text.windows(rule.len()).any(is_rule)
}

impl Rules {
    /// Whether anything is to be varied, besides the user's own variants.
    pub fn varies(&self) -> bool {
        self.has_arguments || !self.files.is_empty()
    }

    /// Whether `variant` changes nothing that is pinned, and has nothing that is forbidden.
    pub fn tolerates(&self, variant: &Variant) -> bool {
        variant.settings.iter().all(|setting| self.is_given(setting) || self.is_harmless(setting))
    }

    /// Whether this campaign could have made `variant` itself. Other machines may send no more.
    pub fn allows(&self, variant: &Variant) -> bool {
        let is_varied = |setting: &Setting| match setting {
            Setting::Add { path, .. } | Setting::Edit { path, .. } => self.file(path).is_some(),
            Setting::Arguments(_) => self.has_arguments,
            Setting::Create(file) => self.varies() && Variant::is_own_path(&file.path),
            Setting::Command(_) | Setting::Variable { .. } => false,
        };
        variant.settings.iter().all(|it| self.is_given(it) || is_varied(it))
            && self.tolerates(variant)
    }

    pub(super) fn is_pinned(&self, name: &str) -> bool {
        self.pinned.iter().any(|rule| mentions(name, rule))
    }

    /// Extends each rule that is one of `options`, which mean the same, to the others.
    pub(super) fn add_aliases(&mut self, options: &[String]) {
        for rules in [&mut self.pinned, &mut self.forbidden] {
            let value_in = |rule: &String| {
                let name = words_in(rule).next()?;
                let is_named = options.iter().any(|option| mentions(option, name));
                is_named.then(|| rule.split_once(name).unwrap_or_default().1.to_owned())
            };
            for value in rules.iter().filter_map(value_in).collect::<Vec<_>>() {
                rules.extend(options.iter().map(|option| format!("{option}{value}")));
            }
        }
    }

    fn file(&self, path: &[u8]) -> Option<&[u8]> {
        self.files.iter().find(|file| file.path == path).map(|file| &file.contents[..])
    }

    fn is_given(&self, setting: &Setting) -> bool {
        self.given.iter().any(|variant| variant.settings.contains(setting))
    }

    fn is_harmless(&self, setting: &Setting) -> bool {
        if self.pinned.is_empty() && self.forbidden.is_empty() {
            return true;
        }
        // The text that the setting brings in, and the names of what it changes.
        let (text, changed) = match setting {
            Setting::Add { text, .. } => (ascii(text), String::new()),
            Setting::Arguments(words) | Setting::Command(words) => {
                (ascii(&words.join(&b' ')), String::new())
            }
            Setting::Variable { name, value } => {
                (ascii(&[name, value].map(|it| &it[..]).join(&b' ')), String::new())
            }
            Setting::Create(file) if Variant::is_own_path(&file.path) => return true,
            Setting::Create(file) => {
                (ascii(file.contents.as_deref().unwrap_or_default()), String::new())
            }
            Setting::Edit { path, splice } => {
                // With no --vary for the file, nothing tells which setting this changes.
                let Some(contents) = self.file(path) else { return false };
                let names = names_around(contents, splice);
                let name = names.first().map_or("", String::as_str);
                (format!("{name} {}", ascii(&splice.bytes)), names.join(" "))
            }
        };
        !self.is_pinned(&text)
            && !self.is_pinned(&changed)
            && !self.forbidden.iter().any(|rule| mentions(&text, rule))
    }
}

#[cfg(test)]
mod tests {
    use statewalk_model::Splice;

    use super::*;

    #[test]
    fn what_is_pinned_or_forbidden_is_refused_in_any_spelling() {
        let mut rules = Rules {
            files: vec![VariedFile {
                path: "f".into(),
                contents: "user me\nmode a\nuser:\n  - a\n".into(),
            }],
            has_arguments: true,
            pinned: vec!["user".into()],
            forbidden: vec!["mode = debug".into(), "-A".into()],
            ..Rules::default()
        };
        rules.add_aliases(&["-A".into(), "--shutdown".into()]);
        let add = |path: &str, text: &str| Setting::Add { path: path.into(), text: text.into() };
        let edit = |range, text: &str| Setting::Edit {
            path: "f".into(),
            splice: Splice { range, bytes: text.into() },
        };
        let argument = |word: &str| Setting::Arguments(vec![word.into()]);
        let allows = |setting: &Setting| rules.allows(&Variant { settings: vec![setting.clone()] });
        assert!(
            [add("f", "mode b"), edit(13..14, "b"), edit(8..15, ""), argument("-a")]
                .iter()
                .all(allows)
        );
        for setting in [
            add("f", "User you"),
            add("f", "mode \"debug\""),
            add("other", "mode b"),
            add("f", "server.user you"),
            edit(21..21, "  - b\n"),
            Setting::Create(statewalk_model::ServedFile {
                path: "conf.d/a".into(),
                contents: None,
            }),
            edit(5..7, "you"),
            edit(0..8, ""),
            edit(13..14, "debug"),
            argument("--shutdown"),
            Setting::Variable { name: "LD_PRELOAD".into(), value: "x".into() },
        ] {
            assert!(!allows(&setting), "{setting}");
        }
    }
}
