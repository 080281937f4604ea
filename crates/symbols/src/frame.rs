//! One function on a stack.

use std::fmt;

use statewalk_model::text::printable_line;

/// Whose code a frame is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Owner {
    /// The target's, with debug information.
    Source,
    /// The target's or a library's, without.
    Binary,
    /// A sanitizer's, the shim's, libc's or nobody's.
    Runtime,
}

/// One function on a stack. It may have been inlined.
#[derive(Clone, Debug)]
pub(crate) struct Frame {
    pub function: Option<String>,
    /// Where the function starts, if it has no symbol.
    pub start: Option<u64>,
    pub file: Option<String>,
    pub line: Option<u32>,
    pub module: String,
    pub address: u64,
    pub owner: Owner,
    /// Whether its code is part of its caller's.
    pub is_inlined: bool,
    /// An index into [`Symbols`](super::symbols::Symbols), and how many inlined calls lie inside this one at `address`.
    pub origin: Option<(usize, usize)>,
}

impl Frame {
    pub fn name(&self) -> &str {
        self.function.as_deref().unwrap_or("unknown")
    }

    /// Its name without parameters, scopes and template arguments, which compilers spell differently.
    pub fn bare_name(&self) -> &str {
        let (name, mut depth, mut last) = (self.name(), 0_usize, "");
        let mut start = 0;
        for (at, character) in name.char_indices().chain([(name.len(), ' ')]) {
            if character.is_alphanumeric() || "_~".contains(character) {
                continue;
            }
            let word = &name[start..at];
            // gcc adds `.part.0` and the like to the symbols of a function's copies.
            let is_suffix = name[..start].ends_with('.') && !last.is_empty() && !name.contains('/');
            if depth == 0 && !word.is_empty() && word != "const" && !is_suffix {
                last = word;
            }
            if last == "operator" {
                break;
            }
            depth += usize::from("(<[{".contains(character));
            depth = depth.saturating_sub(usize::from(")>]}".contains(character)));
            start = at + character.len_utf8();
        }
        if last.is_empty() { name } else { last }
    }

    /// An index into [`Symbols`](super::symbols::Symbols).
    pub fn module_index(&self) -> Option<usize> {
        self.origin.map(|(index, _)| index)
    }

    pub fn shares_function(&self, other: &Self) -> bool {
        (&self.function, self.start) == (&other.function, other.start)
    }

    pub fn location(&self) -> Option<String> {
        let file = self.file.as_ref()?;
        Some(self.line.map_or_else(|| file.clone(), |line| format!("{file}:{line}")))
    }
}

impl fmt::Display for Frame {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let place = self.location().unwrap_or_else(|| match self.module.as_str() {
            "" => format!("({:#x})", self.address),
            module => format!("({module}+{:#x})", self.address),
        });
        out.write_str(&printable_line(format!("{} {place}", self.name())))
    }
}

#[cfg(test)]
mod tests {
    use super::super::symbols::{Site, Symbols};

    #[test]
    fn a_bare_name_is_the_same_for_every_compiler() {
        let mut frame =
            Symbols::new("/".as_ref()).frames(Site { image: None, address: 0 }).remove(0);
        for (name, bare) in [
            ("get", "get"),
            ("get.part.0", "get"),
            ("(anonymous namespace)::Map<int>::get(std::pair<a, b> const&) const", "get"),
            ("int get<long>(long)", "get"),
            ("Map::~Map()", "~Map"),
            ("run(int)::$_0::operator()(char) const", "operator"),
            ("<store::Map as core::ops::Drop>::get::{{closure}}", "get"),
        ] {
            frame.function = Some(name.into());
            assert_eq!(frame.bare_name(), bare, "{name}");
        }
    }
}
