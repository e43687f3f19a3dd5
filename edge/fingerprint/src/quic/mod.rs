//! A ClientHello in QUIC's Initial packets (RFC 9000, sections 17.2 and 19).

mod keys;

use self::keys::Version;
use crate::cursor::Cursor;
use crate::hello::Transport;
use crate::{ClientHello, Error, MAX_HELLO_BYTES, Pieces};

const INITIAL: usize = 0;
const RETRY: usize = 3;
const MAX_ID_BYTES: usize = 20;
/// The second is the number that the drafts had.
const TRANSPORT_PARAMETERS: [u16; 2] = [0x39, 0xffa5];

/// Reads the ClientHello in a client's QUIC datagrams: versions 1 and 2, and the drafts from 29 on. Its pieces may
/// come in any order, over any number of packets.
#[derive(Clone, Debug, Default)]
pub struct QuicReader {
    /// The connection id that the keys come from. Later packets may name the server's in its place.
    id: Option<Vec<u8>>,
    pieces: Pieces,
    is_done: bool,
}

struct Packet<'a> {
    kind: usize,
    id: &'a [u8],
    bytes: &'a [u8],
    number_at: usize,
}

impl QuicReader {
    /// A reader that has been fed nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Takes one datagram, and returns the first hello once it is whole; after that, always `None`.
    ///
    /// An error is about this datagram alone. After [`Error::QuicVersion`], say, a client tries another version.
    pub fn feed(&mut self, datagram: &[u8]) -> Result<Option<ClientHello<'_>>, Error> {
        let mut rest = Cursor(datagram);
        while !self.is_done {
            let is_first = rest.0.len() == datagram.len();
            // Padding or a short header may follow the packets.
            let (version, packet) = match next_packet(&mut rest) {
                Err(_) if !is_first => break,
                packet => packet?,
            };
            if packet.kind == INITIAL {
                let frames = self.open(version, &packet).ok_or(Error::Unexpected("a QUIC client's Initial packet"))?;
                self.add_frames(Cursor(&frames))?;
            }
            if ClientHello::body(self.pieces.start())?.is_some() {
                self.is_done = true;
                let body = ClientHello::body(self.pieces.start())?.unwrap_or_default();
                return ClientHello::parse(body, Transport::Quic { version: version.number }).map(Some);
            }
        }
        Ok(None)
    }

    fn open(&mut self, version: Version, packet: &Packet<'_>) -> Option<Vec<u8>> {
        let open = |id: &[u8]| version.open(id, packet.bytes, packet.number_at);
        self.id.as_deref().and_then(open).or_else(|| {
            // After a Retry, or for another connection, it all starts again.
            let frames = open(packet.id)?;
            self.id = Some(packet.id.into());
            self.pieces = Pieces::default();
            Some(frames)
        })
    }

    fn add_frames(&mut self, mut frames: Cursor<'_>) -> Result<(), Error> {
        while !frames.is_empty() {
            if let Some((offset, bytes)) = next_frame(&mut frames).ok_or(Error::Malformed("QUIC frame"))? {
                Error::limit(offset.saturating_add(bytes.len()), MAX_HELLO_BYTES)?;
                self.pieces.add(offset, bytes);
            }
        }
        Ok(())
    }
}

fn next_packet<'a>(rest: &mut Cursor<'a>) -> Result<(Version, Packet<'a>), Error> {
    let whole = rest.0;
    let (first, number) = rest
        .number::<1>()
        .filter(|first| first & 0x80 != 0)
        .zip(rest.number::<4>())
        .ok_or(Error::Unexpected("QUIC"))?;
    let version = Version::new(number as u32)?;
    let kind = version.packet_type(first);
    let mut read = || {
        let id = rest.vector::<1>().filter(|id| id.len() <= MAX_ID_BYTES && kind != RETRY)?;
        let _source = rest.vector::<1>()?;
        if kind == INITIAL {
            let _token = rest.varint_vector()?;
        }
        let protected = rest.varint_vector()?;
        let end = whole.len() - rest.0.len();
        Some(Packet { kind, id, bytes: &whole[..end], number_at: end - protected.len() })
    };
    Ok((version, read().ok_or(Error::Malformed("QUIC packet"))?))
}

/// For a CRYPTO frame, its offset and bytes. The others are those that an Initial packet may hold.
fn next_frame<'a>(frames: &mut Cursor<'a>) -> Option<Option<(usize, &'a [u8])>> {
    match frames.varint()? {
        // PADDING, PING
        0 | 1 => {}
        // ACK, and ACK with three counts
        kind @ (2 | 3) => {
            let _largest = frames.varint()?;
            let _delay = frames.varint()?;
            let ranges = frames.varint()?;
            (0..1 + 2 * ranges + 3 * (kind - 2)).try_for_each(|_| frames.varint().map(drop))?;
        }
        6 => return Some(Some((frames.varint()?.try_into().ok()?, frames.varint_vector()?))),
        // CONNECTION_CLOSE
        0x1c => drop((frames.varint()?, frames.varint()?, frames.varint_vector()?)),
        _ => return None,
    }
    Some(None)
}

impl<'a> ClientHello<'a> {
    /// For a server, which has the start of the CRYPTO stream in order. `None` if the hello is not all there.
    #[doc(hidden)]
    pub fn in_crypto_stream(bytes: &'a [u8], version: u32) -> Result<Option<Self>, Error> {
        Self::body(bytes)?.map(|body| Self::parse(body, Transport::Quic { version })).transpose()
    }

    /// For a hello from QUIC: the version in hex, `|`, and the transport parameters by number, joined by `;`. Those
    /// that set a limit have their value after a colon. Reserved ones are left out.
    pub fn quic_signature(&self) -> Option<String> {
        let Transport::Quic { version } = self.transport else { return None };
        let mut rest = Cursor(TRANSPORT_PARAMETERS.iter().find_map(|kind| self.extension(*kind)).unwrap_or_default());
        let all = std::iter::from_fn(|| Some((rest.varint()?, rest.varint_vector()?)));
        // The other values are ids and tokens, which change with each connection.
        let limit = |id, value| matches!(id, 1 | 3..=11 | 14 | 32).then(|| Cursor(value).varint()).flatten();
        let mut parameters: Vec<_> =
            all.filter(|(id, _)| id % 31 != 27).map(|(id, value)| (id, limit(id, value))).collect();
        // Chromium shuffles them.
        parameters.sort_unstable();
        let text = |(id, value): &(u64, Option<u64>)| value.map_or(id.to_string(), |value| format!("{id}:{value}"));
        Some(format!("{version:08x}|{}", parameters.iter().map(text).collect::<Vec<_>>().join(";")))
    }
}
