//! The choice of sanitizers.

use std::fmt;
use std::str::FromStr;

use crate::Error;

/// The variable that holds a list of sanitizers, separated by commas.
pub(crate) const VARIABLE: &str = "STATEWALK_SANITIZER";

/// One entry in a list of sanitizers.
///
/// A list picks at most one of `Address` (the default), `Memory` and `None`. `Undefined` adds to
/// that, so `[Undefined]` is ASan with UBSan, and `[None, Undefined]` is UBSan alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Sanitizer {
    /// AddressSanitizer.
    Address,
    /// UndefinedBehaviorSanitizer, stopping at its first report.
    Undefined,
    /// MemorySanitizer.
    Memory,
    /// No checks of memory accesses.
    None,
}

impl Sanitizer {
    fn name(self) -> &'static str {
        match self {
            Self::Address => "address",
            Self::Undefined => "undefined",
            Self::Memory => "memory",
            Self::None => "none",
        }
    }
}

impl fmt::Display for Sanitizer {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.name())
    }
}

impl FromStr for Sanitizer {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        [Self::Address, Self::Undefined, Self::Memory, Self::None]
            .into_iter()
            .find(|sanitizer| sanitizer.name().eq_ignore_ascii_case(text.trim()))
            .ok_or_else(|| Error::UnknownSanitizer(text.to_owned()))
    }
}

/// The combination that a list of sanitizers selects.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Sanitizers {
    /// `Address`, `Memory` or `None`.
    pub base: Sanitizer,
    pub undefined: bool,
}

impl Sanitizers {
    pub fn combine(list: &[Sanitizer]) -> Result<Self, Error> {
        let mut bases = list.iter().copied().filter(|&entry| entry != Sanitizer::Undefined);
        let base = bases.next().unwrap_or(Sanitizer::Address);
        match bases.find(|&other| other != base) {
            Some(other) => Err(Error::ConflictingSanitizers(base, other)),
            None => Ok(Self { base, undefined: list.contains(&Sanitizer::Undefined) }),
        }
    }

    /// The choice in [`VARIABLE`], if it makes one.
    pub fn from_environment() -> Result<Option<Self>, Error> {
        let value = std::env::var_os(VARIABLE).unwrap_or_default();
        let value = value.to_string_lossy();
        (!value.trim().is_empty()).then(|| value.parse()).transpose()
    }

    pub fn any(self) -> bool {
        self.undefined || self.base != Sanitizer::None
    }

    pub fn flags(self, is_gcc: bool) -> Vec<&'static str> {
        let mut flags = match self.base {
            Sanitizer::Address => vec!["-fsanitize=address"],
            Sanitizer::Memory => vec!["-fsanitize=memory"],
            Sanitizer::Undefined | Sanitizer::None => vec![],
        };
        if self.undefined {
            // `vptr` needs type information from every library, and `function` stops most C
            // servers at their first callback.
            flags.extend([
                "-fsanitize=undefined",
                if is_gcc { "-fno-sanitize=vptr" } else { "-fno-sanitize=function,vptr" },
                "-fno-sanitize-recover=undefined",
            ]);
        }
        flags
    }
}

impl Default for Sanitizers {
    fn default() -> Self {
        Self { base: Sanitizer::Address, undefined: false }
    }
}

impl FromStr for Sanitizers {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let names = text.split([',', '+']).filter(|name| !name.trim().is_empty());
        Self::combine(&names.map(str::parse).collect::<Result<Vec<_>, _>>()?)
    }
}

/// With `+` between names, since this also names a folder, and CMake and `-Wl` split at commas.
impl fmt::Display for Sanitizers {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}{}", self.base, if self.undefined { "+undefined" } else { "" })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_combine() {
        for (list, meaning) in [
            ("", "address"),
            ("undefined", "address+undefined"),
            ("undefined, Memory", "memory+undefined"),
            ("none+undefined", "none+undefined"),
            ("none,none", "none"),
        ] {
            assert_eq!(list.parse::<Sanitizers>().unwrap().to_string(), meaning);
        }
    }

    #[test]
    fn bad_lists_are_refused() {
        let error = |list: &str| list.parse::<Sanitizers>().unwrap_err().to_string();
        assert!(error("address,memory").contains("address and memory exclude each other"));
        assert!(error("thread").contains("unknown sanitizer \"thread\""));
    }
}
