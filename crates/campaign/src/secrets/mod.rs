//! Keeps the values of a target's variables and arguments out of all that is stored or sent.
//!
//! The search learns such a value when the target compares it with its input. In a stored
//! conversation it is a reference such as `${statewalk:env:API_TOKEN:13}`, whose number is its
//! length, or `${statewalk:arg:--password:2..9}` for a piece of it.

mod looks;
mod reference;
mod remnants;
mod values;

use std::cell::{OnceCell, RefCell};
use std::ffi::OsStr;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use memchr::memmem;
use rustc_hash::FxHashMap;
use statewalk_conversation::{Conversation, Edit, MAX_MESSAGE_BYTES, SECRET_MARK, Step};
use statewalk_model::text::escape;
use statewalk_model::{Setting, Target};

use looks::is_path;
pub use looks::looks_secret;
use reference::Reference;
use remnants::Remnant;
use values::{Hiding, Value, option_of};

/// The byte of which a value is made whose length alone is known.
pub(crate) const FILLER: u8 = b'x';

/// A shorter value, or a shorter word of one, is in messages by chance.
const SHORTEST: usize = 4;
/// The same for any other piece, and for a value that does not look secret.
const SHORTEST_PIECE: usize = 6;
/// A secret of this length is hidden even if the program holds it too.
const NEVER_COMMON: usize = 8;
/// What transcripts have in any case.
const COMMON: &[u8] =
    b"statewalk tcp://127.0.0.1:/ udp://0.0.0.0:/ https://localhost:/ http://localhost:/";

/// Whether the variable `name` may be stored with its `value`, if a target in `directory` needs it.
pub fn may_store(name: &OsStr, value: &OsStr, directory: &Path) -> bool {
    let value = value.to_string_lossy();
    is_path(&value, directory) || !looks_secret(&name.to_string_lossy(), &value)
}

/// Where a value may turn up.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Exposure {
    /// In a message or a reply. A variable that neither looks secret nor is named by the program is
    /// there by chance, and a reference would make the conversation depend on it.
    Message,
    /// In what the target has printed, which may be all of its environment.
    Output,
    /// In the command of the user's own target, where only what looks secret is hidden.
    Command,
}

/// The values that a target is given.
#[derive(Default)]
pub struct Secrets {
    values: Vec<Value>,
    /// For the start of each piece that may be hidden: its value, and where in that it is.
    starts: FxHashMap<[u8; remnants::SHORTEST], Vec<(usize, usize)>>,
    program: PathBuf,
    program_bytes: OnceCell<Vec<u8>>,
    in_program: RefCell<FxHashMap<Vec<u8>, bool>>,
}

impl Secrets {
    /// Those in the environment and the arguments of `target` and its peer.
    pub fn of(target: &Target) -> Self {
        let program = target.directory.join(target.program().unwrap_or_default());
        let (values, mut starts) = (values::of(target), FxHashMap::<_, Vec<_>>::default());
        for (index, value) in values.iter().enumerate() {
            let count = match value.hiding {
                Hiding::Nothing => 0,
                Hiding::Whole => usize::from(value.bytes.len() >= SHORTEST_PIECE),
                Hiding::Pieces | Hiding::Encoded(_) => usize::MAX,
            };
            let pieces = value.bytes.windows(remnants::SHORTEST).filter_map(<[u8]>::first_chunk);
            for (offset, start) in pieces.take(count).enumerate() {
                starts.entry(*start).or_default().push((index, offset));
            }
        }
        Self { values, starts, program, ..Self::default() }
    }

    /// Whether the program's own file holds `bytes`, which are then no secret of its user's.
    pub fn is_in_program(&self, bytes: &[u8]) -> bool {
        let read = || [&std::fs::read(&self.program).unwrap_or_default(), COMMON].concat();
        let find = || memmem::find(self.program_bytes.get_or_init(read), bytes).is_some();
        *self.in_program.borrow_mut().entry(bytes.into()).or_insert_with(find)
    }

    /// The command of `target` for others to read. Only paths and the names of options are left, as
    /// nothing tells a short password from any other value.
    pub fn public_command(&self, target: &Target) -> Vec<Vec<u8>> {
        let is_path = |word: &[u8]| is_path(&String::from_utf8_lossy(word), &target.directory);
        let shown = |(index, word): (usize, &[u8])| {
            let (_, value) = option_of(b"", word);
            let is_long_option =
                word.len() > value.len() + 1 && word[1] != b'-' && self.is_in_program(word);
            match index == 0 || value.is_empty() || is_long_option || is_path(value) {
                true => word.into(),
                false => [&word[..word.len() - value.len()], b"..."].concat(),
            }
        };
        target.command.iter().map(|word| word.as_bytes()).enumerate().map(shown).collect()
    }

    /// The value with a piece of which `text` starts, if that is to be hidden, with all its pieces.
    fn pieces_at(&self, text: &[u8], exposure: Exposure) -> Option<(&Value, Vec<Remnant>)> {
        let found = self.starts.get(text.first_chunk()?)?.iter().filter_map(|&(index, start)| {
            let value = &self.values[index];
            let most = match value.hiding {
                Hiding::Pieces => usize::MAX,
                _ if value.bytes.get(start..start + SHORTEST) == text.get(..SHORTEST) => 1,
                _ => return None,
            };
            let pieces: Vec<_> = remnants::follow(&value.bytes, start, text).take(most).collect();
            let last = pieces.last()?;
            // A word of the protocol is no part of a secret that happens to start with it, unless the
            // secret's other end is there too.
            let has_both_ends = start == 0 && last.range.end == value.bytes.len();
            let is_own = |it: &&Remnant| {
                has_both_ends
                    || it.range.len() < SHORTEST
                    || !self.is_in_program(&value.bytes[it.range.clone()])
            };
            let length: usize = pieces.iter().filter(is_own).map(|it| it.range.len()).sum();
            let is_most = pieces.len() > 1
                && length > SHORTEST.max(value.bytes.len() / 2)
                && !self.is_in_program(&text[..last.at + last.range.len()]);
            (is_most || pieces.iter().any(|it| self.is_telling(value, &it.range, exposure)))
                .then_some((value, pieces))
        });
        found.min_by_key(|(_, pieces)| std::cmp::Reverse(pieces[0].range.len()))
    }

    /// Whether `range` of `value` is hidden even where it stands alone.
    fn is_telling(&self, value: &Value, range: &Range<usize>, exposure: Exposure) -> bool {
        let is_whole = range.len() == value.bytes.len();
        let is_edge = |at: usize| !value.bytes.get(at).is_some_and(u8::is_ascii_alphanumeric);
        let is_word = is_edge(range.start.wrapping_sub(1)) && is_edge(range.end);
        let is_telling = match value.hiding {
            // A mutation may leave only the start of a short secret.
            Hiding::Pieces if !is_whole && range.len() >= telling_part(value.bytes.len()) => true,
            _ if range.len() < SHORTEST => false,
            Hiding::Nothing => false,
            Hiding::Whole => match exposure {
                Exposure::Message => is_whole && self.is_read(&value.name),
                Exposure::Output => is_whole,
                Exposure::Command => false,
            },
            Hiding::Pieces if is_whole && range.len() >= NEVER_COMMON => return true,
            Hiding::Pieces => is_whole || is_word,
            Hiding::Encoded(telling) => {
                range.len() >= telling.min(value.bytes.len().max(SHORTEST_PIECE))
            }
        };
        is_telling
            && (is_whole || value.is_secret_at(range))
            && !self.is_in_program(&value.bytes[range.clone()])
    }

    /// Whether the value called `name` is an argument, or a variable that the program names.
    fn is_read(&self, name: &str) -> bool {
        let variable = name.strip_prefix("env:").and_then(|rest| rest.split('/').next());
        variable.is_none_or(|variable| self.is_in_program(variable.as_bytes()))
    }

    /// A message or a reply, with a reference in place of each value and each telling piece of a secret.
    pub fn hide(&self, bytes: &[u8]) -> Vec<u8> {
        self.hide_in(bytes, Exposure::Message)
    }

    fn hide_in(&self, bytes: &[u8], exposure: Exposure) -> Vec<u8> {
        let (mut hidden, mut at) = (Vec::with_capacity(bytes.len()), 0);
        // The later pieces of a value whose first has been hidden, by where they are.
        let mut ahead = FxHashMap::default();
        while at < bytes.len() {
            let reference = Reference::parse(&bytes[at..]);
            if let Some((value, pieces)) = self.pieces_at(&bytes[at..], exposure) {
                ahead.extend(pieces.into_iter().map(|it| (at + it.at, (value, it.range))));
            }
            at += match (ahead.remove(&at), reference) {
                (Some((value, range)), None) => {
                    hidden.extend(Reference::write(&value.name, &range, value.bytes.len()).bytes());
                    range.len()
                }
                (_, reference) => {
                    let length = reference.map_or(1, |reference| reference.length);
                    hidden.extend_from_slice(&bytes[at..at + length]);
                    length
                }
            };
        }
        hidden
    }

    /// The same for text, in which a value may also stand as a conversation file would have it.
    pub fn hide_text(&self, text: &str, exposure: Exposure) -> String {
        let hide =
            |bytes: &[u8]| String::from_utf8_lossy(&self.hide_in(bytes, exposure)).into_owned();
        let mut text = String::from(text);
        for value in &self.values {
            let escaped = escape(&value.bytes);
            if escaped.len() > value.bytes.len()
                && text.contains(&escaped)
                && self.pieces_at(&value.bytes, exposure).is_some()
            {
                text = text.replace(&escaped, &hide(&value.bytes));
            }
        }
        hide(text.as_bytes())
    }

    /// `bytes`, with each reference replaced. One to a value that is not there, or to a piece that
    /// `may_give` refuses, gives filler of its length.
    fn reveal(&self, mut bytes: &[u8], may_give: &impl Fn(&str, &[u8]) -> bool) -> Vec<u8> {
        let mut revealed = Vec::with_capacity(bytes.len());
        while let Some(at) = memmem::find(bytes, SECRET_MARK.as_bytes())
            && revealed.len() < MAX_MESSAGE_BYTES
        {
            let Some(Reference { name, range, is_whole, length }) = Reference::parse(&bytes[at..])
            else {
                revealed.extend_from_slice(&bytes[..=at]);
                bytes = &bytes[at + 1..];
                continue;
            };
            revealed.extend_from_slice(&bytes[..at]);
            let value = self.values.iter().find(|value| value.name == name);
            let piece = value.and_then(|it| {
                if is_whole { Some(&it.bytes[..]) } else { it.bytes.get(range.clone()) }
            });
            match piece.filter(|piece| may_give(name, piece)) {
                Some(piece) => revealed.extend_from_slice(piece),
                None => {
                    revealed.resize(revealed.len() + range.len().min(MAX_MESSAGE_BYTES), FILLER)
                }
            }
            bytes = &bytes[at + length..];
        }
        revealed.extend_from_slice(bytes);
        revealed.truncate(MAX_MESSAGE_BYTES);
        revealed
    }

    /// `steps` as they are stored and sent.
    pub fn hide_steps(&self, steps: &[Step]) -> Vec<Step> {
        map_bytes(steps, |bytes| {
            // A reference may be longer than its value. Cutting is better than a file that cannot be read.
            let mut hidden = self.hide(bytes);
            hidden.truncate(MAX_MESSAGE_BYTES);
            hidden
        })
    }

    /// Stored `steps` as they are played.
    pub fn reveal_steps(&self, steps: &[Step]) -> Vec<Step> {
        map_bytes(steps, |bytes| self.reveal(bytes, &|_, _| true))
    }

    /// The same for a conversation from another machine. It gets only the variables that the
    /// program names, or any machine of a fleet could ask for all the others. It gets no piece
    /// that would be stored openly, as those could spell a secret out.
    pub fn reveal_foreign(&self, conversation: &Conversation) -> Conversation {
        let may_give = |name: &str, piece: &[u8]| {
            self.is_read(name) && self.pieces_at(piece, Exposure::Message).is_some()
        };
        Conversation { steps: map_bytes(&conversation.steps, |it| self.reveal(it, &may_give)) }
    }
}

/// How many bytes of a secret of `length` are hidden wherever they stand: over a third of a short one.
fn telling_part(length: usize) -> usize {
    (length / 3 + 1).clamp(SHORTEST - 1, SHORTEST_PIECE)
}

fn map_bytes(steps: &[Step], change: impl Fn(&[u8]) -> Vec<u8>) -> Vec<Step> {
    let mut steps = steps.to_vec();
    for step in &mut steps {
        match step {
            Step::Forward(Edit::Splices(splices)) => {
                splices.iter_mut().for_each(|splice| splice.bytes = change(&splice.bytes));
            }
            Step::Repeat(repeat) => {
                repeat.steps = map_bytes(&repeat.steps, &change as &dyn Fn(&[u8]) -> Vec<u8>);
            }
            Step::ListenUnix(path) => *path = change(path),
            Step::Create(file) => {
                let parts = std::iter::once(&mut file.path).chain(&mut file.contents);
                parts.for_each(|bytes| *bytes = change(bytes));
            }
            Step::Variant(variant) => {
                let parts = variant.settings.iter_mut().flat_map(Setting::parts_mut);
                parts.for_each(|bytes| *bytes = change(bytes));
            }
            Step::Refer(reference) => {
                let changed = [&reference.name, &reference.after].map(|bytes| change(bytes));
                if changed.iter().all(|it| it.len() <= statewalk_conversation::MAX_REFERENCE_BYTES)
                {
                    [reference.name, reference.after] = changed;
                }
            }
            _ => step.message_mut().into_iter().for_each(|bytes| *bytes = change(bytes)),
        }
    }
    steps
}

#[cfg(test)]
mod tests {
    use super::*;

    fn secrets(command: &str, variables: &[(&str, &str)]) -> Secrets {
        let mut target = Target::new(command.split(' ').map(Into::into).collect()).unwrap();
        target.environment =
            variables.iter().map(|&(name, value)| (name.into(), value.into())).collect();
        Secrets::of(&target)
    }

    #[test]
    fn values_and_their_pieces_become_references_and_come_back() {
        let variables = [
            ("TOKEN", "made-up-value"),
            ("DB", "me:hush@db"),
            ("REALM", "wonderland"),
            ("HOME", "/"),
        ];
        let secrets =
            secrets("./none --password=opensesame -a tumbler -pdeadbolt latchkey", &variables);
        for (plain, hidden) in [
            ("IN made-up-value\n", "IN ${statewalk:env:TOKEN:13}\n"),
            ("made-up-vXlue", "${statewalk:env:TOKEN:0..9}X${statewalk:env:TOKEN:10..13}"),
            (
                "ope65536ame",
                "${statewalk:arg:--password:0..3}65536${statewalk:arg:--password:7..10}",
            ),
            ("ope me", "ope me"),
            ("hush!", "${statewalk:env:DB:3..7}!"),
            ("wonder wonderland", "wonder ${statewalk:env:REALM:10}"),
            ("opensesame", "${statewalk:arg:--password:10}"),
            ("tumbler deadbolt", "${statewalk:arg:-a:7} ${statewalk:arg:-p:8}"),
            // These are `me:made-up-value` in base64, and a piece of the value in hexadecimal.
            ("bWU6bWFkZS11cC12YWx1ZQ==", "bWU6${statewalk:env:TOKEN/base64.0:17}Q=="),
            ("6d6164652d75702d", "${statewalk:env:TOKEN/hex:0..16}"),
            ("latchkey", "${statewalk:arg:5:8}"),
            (
                "${statewalk:env:TOKEN:0..1} ${env:TOKEN}",
                "${statewalk:env:TOKEN:0..1} ${env:TOKEN}",
            ),
        ] {
            assert_eq!(secrets.hide_text(plain, Exposure::Output), hidden);
            assert_eq!(secrets.hide_text(hidden, Exposure::Output), hidden);
            assert_eq!(secrets.reveal_steps(&[Step::send(hidden)]), [Step::send(plain)]);
        }
    }

    #[test]
    fn a_harmless_variable_that_the_program_does_not_name_stays_in_a_message() {
        let secrets = secrets("./none", &[("USER", "anonymous")]);
        assert_eq!(secrets.hide(b"USER anonymous"), b"USER anonymous");
    }

    #[test]
    fn the_plain_words_of_a_text_with_a_hash_in_it_are_no_secret() {
        let variables = [
            ("CI_COMMIT_MESSAGE", "fix: revert 1f2e3d4c, on which RELEASE depends"),
            ("ADMIN", "Tr0ub4dor&horse!staple"),
        ];
        let secrets = secrets("./none", &variables);
        for plain in ["RELEASE\n", "Depends on: time"] {
            assert_eq!(secrets.hide_text(plain, Exposure::Output), plain);
        }
        assert_eq!(secrets.hide(b"horse!staple"), b"${statewalk:env:ADMIN:10..22}");
        let listed = super::tests::secrets("./none", &[("PASSED_ON", "httpd_libs")]);
        assert_eq!(listed.hide(b"http like"), b"http like");
        assert_eq!(secrets.hide(b"1f2e3d4c"), b"${statewalk:env:CI_COMMIT_MESSAGE:12..20}");
    }

    #[test]
    fn over_a_third_of_a_short_secret_is_hidden() {
        let secrets = secrets("./none --password=zq15open", &[]);
        assert_eq!(secrets.hide(b"zq1! zq!"), b"${statewalk:arg:--password:0..3}! zq!");
    }

    #[test]
    fn a_word_of_the_program_counts_where_both_ends_of_a_secret_are_left() {
        let secrets = secrets("./none --password=zq15http", &[]);
        let hidden = "${statewalk:arg:--password:0..2}65536${statewalk:arg:--password:4..8}";
        assert_eq!(secrets.hide_text("zq65536http", Exposure::Message), hidden);
    }

    #[test]
    fn a_reference_takes_the_value_that_is_there_or_filler() {
        let stored = [Step::send("${statewalk:env:TOKEN:6} ${statewalk:env:GONE:4}")];
        let secrets = secrets("./none", &[("TOKEN", "renewed")]);
        assert_eq!(secrets.reveal_steps(&stored), [Step::send("renewed xxxx")]);
        let foreign = secrets.reveal_foreign(&Conversation { steps: stored.into() });
        assert_eq!(foreign.steps, [Step::send("xxxxxx xxxx")]);
    }

    #[test]
    fn another_machine_cannot_have_a_secret_spelt_out() {
        let secrets = secrets("./none --password=opensesame-please", &[]);
        let ask = |part: &str| {
            let steps = vec![Step::send(format!("${{statewalk:arg:--password:{part}}}"))];
            secrets.reveal_foreign(&Conversation { steps }).steps.remove(0)
        };
        let given = ["xx", "xxxxx", "opense"].map(Step::send);
        assert_eq!(["0..2", "0..5", "0..6"].map(ask), given);
    }
}
