//! Reads what ASan, MSan and UBSan print with `symbolize=0`, and the same from a harness.

use std::str;

use memchr::memmem;

use crate::kind::OUT_OF_MEMORY;

const UNDEFINED: &[u8] = b": runtime error: ";

/// A line such as `    #1 0x55d0c1  (/srv/server+0xdc0c1) (BuildId: 7f..)`.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct LoggedFrame<'a> {
    pub number: usize,
    /// None for `(<unknown module>)`.
    pub module: Option<&'a [u8]>,
    /// An address within the instruction: the sanitizer has already stepped back from a return.
    pub offset: u64,
}

fn lines(log: &[u8]) -> impl Iterator<Item = &[u8]> {
    log.split(|&byte| byte == b'\n')
}

fn leading_number(text: &[u8], radix: u32) -> Option<(u64, &[u8])> {
    let digits = text.iter().take_while(|&&byte| char::from(byte).is_digit(radix)).count();
    let (number, rest) = text.split_at(digits);
    Some((u64::from_str_radix(str::from_utf8(number).ok()?, radix).ok()?, rest))
}

pub(crate) fn frame(line: &[u8]) -> Option<LoggedFrame<'_>> {
    let (number, rest) = leading_number(line.trim_ascii_start().strip_prefix(b"#")?, 10)?;
    let (address, rest) = leading_number(rest.strip_prefix(b" 0x")?, 16)?;
    let number = usize::try_from(number).ok()?;
    let rest = rest.trim_ascii_start().strip_prefix(b"(")?;
    // From the right, as a path may hold anything.
    Some(match rest.windows(3).rposition(|window| window == b"+0x") {
        Some(plus) => {
            let (offset, _) = leading_number(&rest[plus + 3..], 16)?;
            LoggedFrame { number, module: Some(&rest[..plus]), offset }
        }
        None => LoggedFrame { number, module: None, offset: address },
    })
}

/// The stack of the error. Later stacks tell where memory and threads came from.
pub(crate) fn first_stack(log: &[u8]) -> impl Iterator<Item = LoggedFrame<'_>> {
    lines(log).map(frame).skip_while(Option::is_none).map_while(|frame| frame)
}

/// The stack that freed the block of the error. It is empty unless allocations were recorded.
pub(crate) fn freeing_stack(log: &[u8]) -> impl Iterator<Item = LoggedFrame<'_>> {
    let rest = memmem::find(log, b"freed by thread ").map_or(&[][..], |start| &log[start..]);
    lines(rest).skip(1).map_while(frame)
}

/// The name of the error, if `log` reports one.
pub(crate) fn kind(log: &[u8]) -> Option<&str> {
    if memmem::find(log, UNDEFINED).is_some() {
        return Some("undefined-behavior");
    }
    // The summary has a name where the headline has a sentence, as in "attempting free on".
    let summary = memmem::rfind(log, b"SUMMARY: ").map(|start| &log[start..]);
    let text = summary.unwrap_or(log);
    let marker = b"Sanitizer: ";
    let of_sanitizer = || Some(&text[memmem::find(text, marker)? + marker.len()..]);
    let rest = text.strip_prefix(b"SUMMARY: statewalk: ").or_else(of_sanitizer)?;
    let rest = rest.strip_prefix(b"attempting ").unwrap_or(rest);
    let length = rest.iter().take_while(|&&b| b.is_ascii_alphanumeric() || b == b'-').count();
    Some(match str::from_utf8(&rest[..length]).ok()? {
        "" => return None,
        "SEGV" => "segv",
        "ABRT" => "abort",
        "BUS" => "bus-error",
        "FPE" => "arithmetic-error",
        "ILL" => "illegal-instruction",
        "TRAP" => "trap",
        "CHECK" => "sanitizer-error",
        "free" => "bad-free",
        "allocation-size-too-big" | "rss-limit-exceeded" | "requested" | "allocator" | "out" => {
            OUT_OF_MEMORY
        }
        name => name,
    })
}

/// The file, line and column with which UBSan begins, which it knows without any symbols.
pub(crate) fn source_location(log: &[u8]) -> Option<String> {
    let location = lines(log).find_map(|line| Some(&line[..memmem::find(line, UNDEFINED)?]))?;
    Some(String::from_utf8_lossy(location).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_may_hold_anything() {
        let parsed = frame(b"    #12 0x7f01  (/a (b)/c+0x1/d+0x2f) (BuildId: 00ff)\n").unwrap();
        let module = Some(&b"/a (b)/c+0x1/d"[..]);
        assert_eq!(parsed, LoggedFrame { number: 12, module, offset: 0x2f });
        let wild = frame(b"    #0 0x4141  (<unknown module>)").unwrap();
        assert_eq!(wild, LoggedFrame { number: 0, module: None, offset: 0x4141 });
    }

    #[test]
    fn a_log_may_end_anywhere() {
        let log = b"==1==ERROR: AddressSanitizer: attempting double-free on 0x10\n #0 0x1 (/a+0x2)";
        for end in 0..log.len() {
            assert!(first_stack(&log[..end]).count() <= 1);
            assert!(kind(&log[..end]).is_none_or(|kind| !kind.is_empty()));
        }
        assert_eq!(kind(log), Some("double-free"));
    }
}
