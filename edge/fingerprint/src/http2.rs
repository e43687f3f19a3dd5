//! How a client opens an HTTP/2 connection (RFC 9113).

use crate::cursor::Cursor;
use crate::{Error, HeaderSignature};

const MAGIC: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";
/// Up to the end of the first request's headers.
const MAX_BYTES: usize = 64 << 10;
/// One byte can repeat a long name, so what is decoded needs a bound of its own.
const MAX_NAME_BYTES: usize = 16 << 10;

const HEADERS: usize = 1;
const PRIORITY: usize = 2;
const SETTINGS: usize = 4;
const WINDOW_UPDATE: usize = 8;
const CONTINUATION: usize = 9;
const ACK: usize = 1;
const END_HEADERS: usize = 4;
const PADDED: usize = 8;
const HAS_PRIORITY: usize = 0x20;

/// What a client sent up to the end of its first request's headers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Http2Preface {
    signature: String,
    headers: HeaderSignature,
}

impl Http2Preface {
    /// `settings|window|priorities|pseudo-header order`, such as `1:65536;2:0;4:6291456;6:262144|15663105|0|m,a,s,p`.
    pub fn signature(&self) -> &str {
        &self.signature
    }

    /// The order of the first request's headers.
    pub fn header_signature(&self) -> HeaderSignature {
        self.headers
    }
}

/// Reads the start of an HTTP/2 connection, after TLS. It holds at most 64 KiB.
#[derive(Clone, Debug, Default)]
pub struct Http2Reader {
    bytes: Vec<u8>,
    /// Where the next frame starts.
    position: usize,
    settings: Option<String>,
    window: Option<usize>,
    priorities: Vec<String>,
    block: Option<Vec<u8>>,
    is_done: bool,
}

impl Http2Reader {
    /// A reader that has been fed nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Takes the client's next bytes, and answers once its first headers are whole. After an answer or an error it
    /// always returns `None`.
    pub fn feed(&mut self, bytes: &[u8]) -> Result<Option<Http2Preface>, Error> {
        if self.is_done {
            return Ok(None);
        }
        let mut held = std::mem::take(&mut self.bytes);
        held.extend(&bytes[..bytes.len().min(MAX_BYTES - held.len())]);
        let outcome = self.read(&held);
        match outcome {
            Ok(None) => self.bytes = held,
            _ => *self = Self { is_done: true, ..Self::default() },
        }
        outcome
    }

    fn read(&mut self, bytes: &[u8]) -> Result<Option<Http2Preface>, Error> {
        if !MAGIC.starts_with(&bytes[..bytes.len().min(MAGIC.len())]) {
            return Err(Error::Unexpected("HTTP/2"));
        }
        loop {
            let start = self.position.max(MAGIC.len());
            let mut rest = Cursor(bytes.get(start..).unwrap_or_default());
            let header =
                (|| Some([rest.number::<3>()?, rest.number::<1>()?, rest.number::<1>()?, rest.number::<4>()?]))();
            self.position = start;
            let end = start + 9 + header.map_or(0, |[length, ..]| length);
            Error::limit(end, MAX_BYTES)?;
            let Some(([_, kind, flags, stream], payload)) = header.and_then(|it| Some((it, rest.take(it[0])?))) else {
                return Ok(None);
            };
            self.position = end;
            self.add(kind, flags, stream & 0x7fff_ffff, Cursor(payload)).ok_or(Error::Malformed("HTTP/2 frame"))?;
            if self.block.is_some() && flags & END_HEADERS != 0 {
                return self.finish().map(Some);
            }
        }
    }

    fn add(&mut self, kind: usize, flags: usize, stream: usize, mut payload: Cursor<'_>) -> Option<()> {
        match (kind, &mut self.block) {
            (CONTINUATION, Some(block)) => block.extend(payload.0),
            (CONTINUATION, None) | (_, Some(_)) => return None,
            (SETTINGS, _) if flags & ACK == 0 && self.settings.is_none() => {
                let mut settings = Vec::new();
                while !payload.is_empty() {
                    let id = payload.number::<2>()?;
                    let value = payload.number::<4>()?;
                    // Chromium may add a reserved one, with a random number and value.
                    settings.extend((id & 0x0f0f != 0x0a0a).then(|| format!("{id}:{value}")));
                }
                self.settings = Some(settings.join(";"));
            }
            (WINDOW_UPDATE, _) if stream == 0 => _ = self.window.get_or_insert(payload.number::<4>()? & 0x7fff_ffff),
            (PRIORITY, _) => {
                let parent = payload.number::<4>()?;
                let weight = payload.number::<1>()? + 1;
                self.priorities.push(format!("{stream}:{}:{}:{weight}", parent >> 31, parent & 0x7fff_ffff));
            }
            (HEADERS, _) => {
                let padding = if flags & PADDED == 0 { 0 } else { payload.number::<1>()? };
                payload.take(if flags & HAS_PRIORITY == 0 { 0 } else { 5 })?;
                self.block = Some(payload.take(payload.0.len().checked_sub(padding)?)?.into());
            }
            _ => {}
        }
        Some(())
    }

    fn finish(&self) -> Result<Http2Preface, Error> {
        let mut names = Vec::new();
        let mut size = 0;
        let mut decoder = loona_hpack::Decoder::new();
        decoder.set_max_allowed_table_size(MAX_BYTES);
        let decoded = decoder.decode_with_cb(self.block.as_deref().unwrap_or_default(), |name, _| {
            size += name.len() + 1;
            names.extend((size <= MAX_NAME_BYTES).then(|| name.into_owned()));
        });
        decoded.map_err(|_| Error::Malformed("block of HTTP/2 headers"))?;
        Error::limit(size, MAX_NAME_BYTES)?;

        let letter = |name: &Vec<u8>| match name[..] {
            [b':', letter @ b'a'..=b'z', ..] => Some(char::from(letter).to_string()),
            _ => None,
        };
        let order = names.iter().filter_map(letter).collect::<Vec<_>>().join(",");
        let window = self.window.map_or("00".into(), |increment| increment.to_string());
        let priorities = if self.priorities.is_empty() { "0".into() } else { self.priorities.join(",") };
        let signature = format!("{}|{window}|{priorities}|{order}", self.settings.as_deref().unwrap_or_default());
        Ok(Http2Preface { signature, headers: HeaderSignature::of(names) })
    }
}
