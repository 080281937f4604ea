//! Replies that are one datagram.

const DHCP_COOKIE_OFFSET: usize = 236;
pub const DHCP_COOKIE: [u8; 4] = [99, 130, 83, 99];
const DHCP_PAD: u8 = 0;
const DHCP_MESSAGE_TYPE: u8 = 53;
const DHCP_END: u8 = 255;

/// BER's tags.
const INTEGER: u8 = 0x02;
const OCTETS: u8 = 0x04;
const SEQUENCE: u8 = 0x30;
const SNMP_RESPONSE: u8 = 0xa2;
const SNMP_REPORT: u8 = 0xa8;

/// The flags word of a response.
pub fn dns(bytes: &[u8]) -> Option<u16> {
    let &[_, _, high @ 0x80..=0xff, low, ..] = bytes.first_chunk::<12>()? else { return None };
    Some(u16::from_be_bytes([high, low]))
}

/// The opcode.
pub fn tftp(bytes: &[u8]) -> Option<u16> {
    let &[0, opcode @ 1..=6, ..] = bytes else { return None };
    Some(opcode.into())
}

/// The message type.
pub fn dhcp(bytes: &[u8]) -> Option<u16> {
    let mut options = bytes.get(DHCP_COOKIE_OFFSET..)?.strip_prefix(&DHCP_COOKIE)?;
    loop {
        options = match options {
            [DHCP_MESSAGE_TYPE, 1, kind, ..] => return Some((*kind).into()),
            [DHCP_PAD, rest @ ..] => rest,
            [DHCP_END, ..] | [] | [_] => return None,
            [_, length, rest @ ..] => rest.get(usize::from(*length)..)?,
        };
    }
}

/// The mode.
pub fn ntp(bytes: &[u8]) -> Option<u16> {
    let [first, ..] = bytes.first_chunk::<4>()?;
    matches!(first >> 3 & 7, 1..=4).then_some((first & 7).into())
}

/// The error status of a response or a report, unless version 3 has encrypted it.
pub fn snmp(mut bytes: &[u8]) -> Option<u16> {
    let mut message = element(&mut bytes, SEQUENCE)?;
    if element(&mut message, INTEGER)? == [3] {
        let _header = element(&mut message, SEQUENCE)?;
        let _security = element(&mut message, OCTETS)?;
        message = element(&mut message, SEQUENCE)?;
        let _engine = element(&mut message, OCTETS)?;
    }
    let _community_or_context = element(&mut message, OCTETS)?;
    let mut unit =
        element(&mut message, SNMP_RESPONSE).or_else(|| element(&mut message, SNMP_REPORT))?;
    let _request = element(&mut unit, INTEGER)?;
    element(&mut unit, INTEGER)?.last().map(|&status| status.into())
}

/// Takes an element off `rest` if it has this tag, and gives its content.
fn element<'a>(rest: &mut &'a [u8], tag: u8) -> Option<&'a [u8]> {
    let (&first, after) = rest.strip_prefix(&[tag])?.split_first()?;
    let (length, after) = match first {
        ..=0x7f => (first.into(), after),
        0x81..=0x84 => {
            let (digits, after) = after.split_at_checked(usize::from(first & 0x7f))?;
            (digits.iter().fold(0, |sum, &digit| sum << 8 | usize::from(digit)), after)
        }
        _ => return None,
    };
    let content;
    (content, *rest) = after.split_at_checked(length)?;
    Some(content)
}
