//! The frames of a pcap or pcapng file, read in constant memory.

use std::cell::{Cell, RefCell};
use std::io::{self, ErrorKind, Read};

use flate2::read::MultiGzDecoder;
use pcap_parser::traits::{PcapNGPacketBlock, PcapReaderIterator};
use pcap_parser::{Block, LegacyPcapReader, PcapBlockOwned, PcapError, PcapNGReader};

const FIRST_BUFFER: usize = 256 << 10;
/// The largest packet or block. Packets have up to 256 KiB.
const LARGEST_BLOCK: usize = 4 << 20;
const MOST_INTERFACES: usize = 65_536;
/// Past the allowance, gzip may give this many bytes for each that it takes. Traffic gives 2 to 20.
const MOST_EXPANSION: u64 = 200;
const EXPANSION_ALLOWANCE: u64 = 64 << 20;
const PCAPNG: &[u8] = b"\n\r\r\n";

/// A packet as it was captured.
pub struct Frame<'a> {
    /// Its `LINKTYPE_` number.
    pub link: u16,
    pub microseconds: u64,
    pub bytes: &'a [u8],
}

/// Whether a file that starts with `head` is a capture, and if so whether it is compressed.
pub fn is_capture(head: &[u8]) -> Option<bool> {
    if !head.starts_with(b"\x1f\x8b") {
        return has_magic(head).then_some(false);
    }
    let mut start = [0; 12];
    MultiGzDecoder::new(head).read_exact(&mut start).ok()?;
    has_magic(&start).then_some(true)
}

/// The program whose own format of capture a file that starts with `head` has.
pub fn other_format(head: &[u8]) -> Option<&'static str> {
    const MAGICS: [(&[u8], &str); 7] = [
        (b"GMBU", "Network Monitor"),
        (b"RTSS", "Network Monitor"),
        (b"snoop\0\0\0", "snoop"),
        (b"TRSNIFF data    \x1a", "Sniffer"),
        (b"XCP\x000", "NetXRay"),
        (b"\x7fver", "OmniPeek"),
        (b"iptrace 2.0", "iptrace"),
    ];
    MAGICS.into_iter().find(|(magic, _)| head.starts_with(magic)).map(|(_, program)| program)
}

fn has_magic(head: &[u8]) -> bool {
    const PCAP_MICROSECONDS: u32 = 0xa1b2_c3d4;
    const PCAP_NANOSECONDS: u32 = 0xa1b2_3c4d;
    const PCAP_MODIFIED: u32 = 0xa1b2_cd34;
    const PCAPNG_BYTE_ORDER: u32 = 0x1a2b_3c4d;
    let has = |at: usize, magic: u32| {
        let bytes = head.get(at..at + 4);
        bytes == Some(&magic.to_le_bytes()) || bytes == Some(&magic.to_be_bytes())
    };
    [PCAP_MICROSECONDS, PCAP_NANOSECONDS, PCAP_MODIFIED].into_iter().any(|magic| has(0, magic))
        || head.starts_with(PCAPNG) && has(8, PCAPNG_BYTE_ORDER)
}

/// Calls `each` until it returns false. Returns why the file ended early, if it did.
pub fn read(
    input: impl Read,
    is_gzip: bool,
    progress: &mut dyn FnMut(u64),
    each: impl FnMut(Frame) -> bool,
) -> Option<String> {
    let (taken, failure) = (Cell::new(0), RefCell::new(None));
    let input = Counted { input, taken: &taken, progress };
    let input: Box<dyn Read> =
        if is_gzip { Box::new(MultiGzDecoder::new(input)) } else { Box::new(input) };
    let mut input = FullReader { input, taken: &taken, given: 0, failure: &failure };
    let mut head = vec![0; FIRST_BUFFER];
    let size = input.read(&mut head).unwrap_or_default();
    let input = head[..size].chain(input);
    let result = if head.starts_with(PCAPNG) {
        PcapNGReader::new(FIRST_BUFFER, input).map(|reader| frames(reader, each))
    } else {
        LegacyPcapReader::new(FIRST_BUFFER, input).map(|reader| frames(reader, each))
    };
    let result = result.unwrap_or_else(|_| Err("its header is cut short or damaged".into()));
    failure.take().or(result.err())
}

fn frames(
    mut reader: impl PcapReaderIterator,
    mut each: impl FnMut(Frame) -> bool,
) -> Result<(), String> {
    // Each one's link type, and its clock's ticks in a second.
    let mut interfaces: Vec<(u16, u64)> = Vec::new();
    let (mut buffer, mut count) = (FIRST_BUFFER, 0u64);
    loop {
        let damaged =
            move || format!("it is damaged after packet {count}, and is read up to there");
        let (size, block) = match reader.next() {
            Ok(next) => next,
            Err(PcapError::Eof) => return Ok(()),
            Err(PcapError::UnexpectedEof) => {
                return Err(format!("it is cut short after packet {count}"));
            }
            Err(PcapError::Incomplete(_)) => {
                reader.refill().map_err(|_| damaged())?;
                continue;
            }
            Err(PcapError::BufferTooSmall) if buffer < LARGEST_BLOCK => {
                buffer *= 2;
                reader.grow(buffer);
                continue;
            }
            Err(_) => return Err(damaged()),
        };
        // The interface, the time in seconds and in ticks, and the bytes.
        let packet = match &block {
            PcapBlockOwned::LegacyHeader(header) => {
                let ticks =
                    if header.is_nanosecond_precision() { 1_000_000_000 } else { 1_000_000 };
                // The upper bits tell of a checksum after each frame.
                interfaces = vec![(header.network.0 as u16, ticks)];
                None
            }
            // A file that was being written when the power failed ends in zeros.
            PcapBlockOwned::Legacy(packet) if packet.data.is_empty() => return Err(damaged()),
            PcapBlockOwned::Legacy(packet) => {
                Some((0, packet.ts_sec, u64::from(packet.ts_usec), packet.data))
            }
            PcapBlockOwned::NG(Block::SectionHeader(_)) => {
                interfaces.clear();
                None
            }
            PcapBlockOwned::NG(Block::InterfaceDescription(interface)) => {
                if interfaces.len() == MOST_INTERFACES {
                    return Err(damaged());
                }
                interfaces.push((interface.linktype.0 as u16, ticks(interface.if_tsresol)));
                None
            }
            PcapBlockOwned::NG(Block::EnhancedPacket(packet)) => {
                let time = u64::from(packet.ts_high) << 32 | u64::from(packet.ts_low);
                Some((packet.if_id as usize, 0, time, packet.packet_data()))
            }
            PcapBlockOwned::NG(Block::SimplePacket(packet)) => {
                Some((0, 0, 0, packet.packet_data()))
            }
            PcapBlockOwned::NG(_) => None,
        };
        if let Some((interface, seconds, time, bytes)) = packet {
            let &(link, ticks) = interfaces.get(interface).ok_or_else(damaged)?;
            let fraction = (u128::from(time) * 1_000_000 / u128::from(ticks)) as u64;
            let microseconds = (u64::from(seconds) * 1_000_000).saturating_add(fraction);
            count += 1;
            if !each(Frame { link, microseconds, bytes }) {
                return Ok(());
            }
        }
        reader.consume(size);
    }
}

/// `if_tsresol` is a power of ten, or of two if its top bit is set.
fn ticks(resolution: u8) -> u64 {
    let base: u64 = if resolution & 0x80 == 0 { 10 } else { 2 };
    base.saturating_pow((resolution & 0x7f).into())
}

struct Counted<'a, R> {
    input: R,
    taken: &'a Cell<u64>,
    progress: &'a mut dyn FnMut(u64),
}

impl<R: Read> Read for Counted<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let size = self.input.read(buffer)?;
        self.taken.set(self.taken.get() + size as u64);
        (self.progress)(size as u64);
        Ok(size)
    }
}

/// Fills each buffer, as the parser expects, and keeps the cause of an error, which it would lose.
struct FullReader<'a, R> {
    input: R,
    taken: &'a Cell<u64>,
    given: u64,
    failure: &'a RefCell<Option<String>>,
}

impl<R: Read> Read for FullReader<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let (mut size, mut failure) = (0, self.failure.borrow_mut());
        if self.given > EXPANSION_ALLOWANCE.max(self.taken.get() * MOST_EXPANSION) {
            *failure = Some(format!(
                "it expands to over {MOST_EXPANSION} times its size, so only the start is read; \
                 unpack it with gunzip to read it all"
            ));
        }
        while size < buffer.len() && failure.is_none() {
            match self.input.read(&mut buffer[size..]) {
                Ok(0) => break,
                Ok(more) => size += more,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => *failure = Some(format!("it cannot be read to its end: {error}")),
            }
        }
        self.given += size as u64;
        Ok(size)
    }
}
