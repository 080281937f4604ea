//! A place where a setting can be written, with the punctuation that it needs there.

use std::ops::Range;
use std::rc::Rc;

use statewalk_model::{Setting, Splice};

#[derive(Clone)]
pub enum Place {
    Arguments,
    /// The end of the file with this path.
    End(Rc<[u8]>),
    Within(Rc<[u8]>, Range<usize>),
}

/// How values are written.
#[derive(Default)]
pub struct Style {
    /// What stands around a string.
    pub quote: &'static str,
    /// Lists and tables, with [`Self::HOLE`] for each string.
    pub shapes: Vec<String>,
}

impl Style {
    pub const HOLE: char = '\0';
}

/// What a slot takes.
#[derive(Clone, PartialEq, Eq)]
pub enum Takes {
    /// A name and its value.
    Setting,
    /// Another value for the setting `name`, which now has `present`.
    Value { name: String, present: String },
    /// One more item for the list `name`, which has `present`.
    Item { name: String, present: String },
}

#[derive(Clone)]
pub struct Slot {
    pub place: Place,
    pub takes: Takes,
    pub before: String,
    /// What stands between a name and its value.
    pub between: String,
    pub after: String,
    pub style: Rc<Style>,
}

impl Slot {
    /// A slot among the arguments.
    pub fn argument(before: &str, between: &str) -> Self {
        let (before, between, after) = (before.into(), between.into(), String::new());
        let style = Rc::default();
        Self { place: Place::Arguments, takes: Takes::Setting, before, between, after, style }
    }

    /// The setting that it belongs to, unless it takes any.
    pub fn owner(&self) -> Option<&str> {
        match &self.takes {
            Takes::Setting => None,
            Takes::Value { name, .. } | Takes::Item { name, .. } => Some(name),
        }
    }

    /// `name` with `value`, or alone if that is empty.
    pub fn write(&self, name: &str, value: &str) -> Setting {
        match self.takes {
            Takes::Setting if value.is_empty() => self.write_whole(name),
            Takes::Setting => self.write_whole(&format!("{name}{}{value}", self.between)),
            Takes::Value { .. } | Takes::Item { .. } => self.write_whole(value),
        }
    }

    /// `text`, with what stands around it.
    pub fn write_whole(&self, text: &str) -> Setting {
        let has_dashes = self.before == "--" && text.starts_with('-');
        let text = format!("{}{text}{}", if has_dashes { "" } else { &self.before }, self.after);
        match &self.place {
            Place::Arguments => Setting::Arguments(text.split(' ').map(Vec::from).collect()),
            Place::End(path) => Setting::Add { path: path.to_vec(), text: text.into() },
            Place::Within(path, range) => {
                let splice = Splice { range: range.clone(), bytes: text.into() };
                Setting::Edit { path: path.to_vec(), splice }
            }
        }
    }
}
