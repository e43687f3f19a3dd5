//! The frames of a pcap or pcapng file.

use std::borrow::Cow;
use std::error::Error;
use std::io::{self, Chain, Cursor, Read};
use std::time::Duration;

use pcap_file::pcap::{PcapReader, PcapTsResolution};
use pcap_file::pcapng::{Block, PcapNgReader};
use whorl_schemas::Timestamp;

const PCAPNG: [u8; 4] = [0x0a, 0x0d, 0x0d, 0x0a];

/// Whether a file that starts with `head` is a capture.
pub fn is_capture(head: &[u8]) -> bool {
    match head {
        [0xa1, 0xb2, 0xc3, 0xd4, ..] | [0xd4, 0xc3, 0xb2, 0xa1, ..] => true,
        [0xa1, 0xb2, 0x3c, 0x4d, ..] | [0x4d, 0x3c, 0xb2, 0xa1, ..] => true,
        // These four bytes could also be a text's blank lines.
        _ => head.starts_with(&PCAPNG) && matches!(head.get(8..12), Some(b"\x1a\x2b\x3c\x4d" | b"\x4d\x3c\x2b\x1a")),
    }
}

type Whole<R> = Chain<Cursor<Vec<u8>>, R>;

pub(crate) enum File<R: Read> {
    Pcap(PcapReader<Whole<R>>),
    Pcapng(PcapNgReader<Whole<R>>),
}

pub(crate) struct Frame<'a> {
    pub(crate) link_type: u32,
    pub(crate) time: Option<Timestamp>,
    pub(crate) bytes: Cow<'a, [u8]>,
}

impl<R: Read> File<R> {
    /// The longest block. It leaves room for a packet of 256 KiB, the most that capturing tools take.
    const BUFFER_BYTES: usize = 1 << 20;

    pub(crate) fn new(mut source: R) -> io::Result<Self> {
        let mut head = Vec::new();
        source.by_ref().take(12).read_to_end(&mut head)?;
        if !is_capture(&head) {
            return Err(io::Error::other("it is not a pcap or pcapng file"));
        }
        let is_pcapng = head.starts_with(&PCAPNG);
        let whole = Cursor::new(head).chain(source);
        Ok(match is_pcapng {
            true => Self::Pcapng(PcapNgReader::with_capacity(whole, Self::BUFFER_BYTES).map_err(cause)?),
            false => Self::Pcap(PcapReader::with_capacity(whole, Self::BUFFER_BYTES).map_err(cause)?),
        })
    }

    /// `Ok(None)` for a block that is no packet.
    pub(crate) fn next_frame(&mut self) -> Option<io::Result<Option<Frame<'_>>>> {
        let time = |since: Duration| Some(Timestamp::from_millis(since.as_millis().try_into().ok()?));
        Some(match self {
            Self::Pcap(reader) => {
                let header = reader.header();
                let unit = if header.ts_resolution == PcapTsResolution::MicroSecond { 1000 } else { 1 };
                // The checked kind refuses packets over the header's snapshot length, which merged files have.
                reader.next_raw_packet()?.map_err(cause).map(|packet| {
                    let since = Duration::from_secs(packet.ts_sec.into())
                        + Duration::from_nanos(u64::from(packet.ts_frac) * unit);
                    // The upper bits say whether frames end in a checksum.
                    Some(Frame {
                        link_type: u32::from(header.datalink) & 0xffff,
                        time: time(since),
                        bytes: packet.data,
                    })
                })
            }
            Self::Pcapng(reader) => reader.next_block()?.map_err(cause).map(|(block, state)| {
                let (interface, time, bytes) = match block {
                    Block::EnhancedPacket(packet) => {
                        (packet.interface_id as usize, time(packet.timestamp), packet.data)
                    }
                    Block::Packet(packet) => (packet.interface_id.into(), time(packet.timestamp), packet.data),
                    Block::SimplePacket(packet) => (0, None, packet.data),
                    _ => return None,
                };
                Some(Frame { link_type: state.interfaces().get(interface)?.linktype.into(), time, bytes })
            }),
        })
    }
}

fn cause(error: impl Error) -> io::Error {
    let causes = std::iter::successors(Some::<&dyn Error>(&error), |error| (*error).source());
    io::Error::other(causes.last().map(ToString::to_string).unwrap_or_default())
}
