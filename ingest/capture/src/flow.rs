//! The search for a hello in one direction of one conversation.

use whorl_fingerprint::{ClientHello, DtlsReader, Error, MAX_HELLO_BYTES, Pieces, QuicReader, TlsReader};

use crate::packet::Packet;

/// How far from the first segment that was seen a hello is looked for, in both directions.
const REACH_BYTES: u32 = 48 << 10;
/// These two bound the work on a flow.
const MAX_PACKETS: u32 = 4096;
const MAX_STARTS: usize = 4;

pub(crate) struct Flow {
    /// The sequence number that it was first seen at.
    origin: u32,
    search: Option<Box<Search>>,
    /// What is wrong with the hello that it seems to have begun.
    pub(crate) trouble: Option<Trouble>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Trouble {
    Incomplete,
    Malformed,
}

#[derive(Default)]
struct Search {
    packets: u32,
    stream: Pieces,
    quic: QuicReader,
    dtls: DtlsReader,
}

impl Flow {
    pub(crate) fn new(origin: u32) -> Self {
        Self { origin, search: Some(Box::default()), trouble: None }
    }

    /// A SYN may be repeated, or recorded after its data.
    pub(crate) fn may_start_at(&self, sequence: u32) -> bool {
        self.origin.wrapping_sub(sequence) < REACH_BYTES
    }

    pub(crate) fn close(&mut self) {
        self.search = None;
    }

    /// About the most memory that it holds.
    pub(crate) fn size(&self, is_tcp: bool) -> usize {
        self.search.as_ref().map_or(0, |search| match is_tcp {
            true => size_of::<Search>() + search.stream.size(),
            false => size_of::<Search>() + usize::from(self.trouble.is_some()) * MAX_HELLO_BYTES,
        })
    }

    /// Calls `found` if the packet completes the first hello.
    pub(crate) fn add<T>(&mut self, packet: &Packet<'_>, found: impl Fn(&ClientHello<'_>) -> T) -> Option<T> {
        let search = self.search.as_mut().filter(|_| !packet.payload.is_empty())?;
        search.packets += 1;
        let offset = packet.sequence.wrapping_sub(self.origin).wrapping_add(REACH_BYTES);
        let is_within_reach = offset < 2 * REACH_BYTES;
        let outcome = match packet.direction.is_tcp {
            true if is_within_reach => in_stream(search.stream.add(offset as usize, packet.payload), found),
            true => Err(None),
            false => search.in_datagram(packet.payload, found),
        };
        if outcome.is_ok()
            || search.packets == MAX_PACKETS
            || !is_within_reach && search.stream.size() >= REACH_BYTES as usize / 2
        {
            self.close();
        }
        self.trouble = outcome.as_ref().map_or_else(|trouble| trouble.or(self.trouble), |_| None);
        outcome.ok()
    }
}

/// STARTTLS, CONNECT or SOCKS may come first, so a hello is known by its own first bytes.
fn in_stream<T>(run: &[u8], found: impl Fn(&ClientHello<'_>) -> T) -> Result<T, Option<Trouble>> {
    let is_start =
        |start: &usize| matches!(run[*start..], [_, _, 0..=4, 0, 1..=3, 1, ..] | [_, _, 0..=4, 0..=0x48, _, 1, 0, ..]);
    let mut trouble = None;
    for start in memchr::memmem::find_iter(run, &[22, 3]).filter(is_start).take(MAX_STARTS) {
        match TlsReader::new().feed(&run[start..]) {
            Ok(Some(hello)) => return Ok(found(&hello)),
            // What follows is a part of this one.
            Ok(None) => return Err(Some(Trouble::Incomplete)),
            Err(_) => trouble = Some(Trouble::Malformed),
        }
    }
    Err(trouble)
}

impl Search {
    fn in_datagram<T>(&mut self, datagram: &[u8], found: impl Fn(&ClientHello<'_>) -> T) -> Result<T, Option<Trouble>> {
        let is_quic = datagram[0] & 0x80 != 0;
        match if is_quic { self.quic.feed(datagram) } else { self.dtls.feed(datagram) } {
            Ok(Some(hello)) => Ok(found(&hello)),
            // A client fills the datagram of an Initial packet to 1200 bytes. Other packets only ever follow one.
            Ok(None) => Err((!is_quic || datagram.len() >= 1200 && self.packets == 1).then_some(Trouble::Incomplete)),
            Err(Error::Unexpected(_) | Error::QuicVersion(_)) => Err(None),
            Err(_) => Err(Some(Trouble::Malformed)),
        }
    }
}
