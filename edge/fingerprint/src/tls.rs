//! A ClientHello in TLS records.

use arrayvec::ArrayVec;

use crate::hello::{HANDSHAKE, Transport};
use crate::{ClientHello, Error, MAX_HELLO_BYTES};

const HEADER_BYTES: usize = 5;

/// Reads the ClientHello at the start of a TCP stream, however that is cut into segments and records.
///
/// It never allocates. A hello that comes whole is read where it is; any other is gathered in the reader, which
/// therefore has the size of [`MAX_HELLO_BYTES`].
#[derive(Clone, Debug, Default)]
pub struct TlsReader {
    header: ArrayVec<u8, HEADER_BYTES>,
    left_in_record: usize,
    is_done: bool,
    message: ArrayVec<u8, MAX_HELLO_BYTES>,
}

impl TlsReader {
    /// A reader that has been fed nothing.
    #[inline]
    pub fn new() -> Self {
        Self { header: ArrayVec::new(), left_in_record: 0, is_done: false, message: ArrayVec::new() }
    }

    /// Takes the client's next bytes, and returns the hello once it is whole.
    ///
    /// After a hello or an error it always returns `None`. So after a HelloRetryRequest, the first hello counts.
    #[inline]
    pub fn feed<'a>(&'a mut self, bytes: &'a [u8]) -> Result<Option<ClientHello<'a>>, Error> {
        if std::mem::replace(&mut self.is_done, true) {
            return Ok(None);
        }
        if self.header.is_empty()
            && self.message.is_empty()
            && let Some((header, rest)) = bytes.split_first_chunk::<HEADER_BYTES>()
            && let Some(body) = ClientHello::body(&rest[..record_length(header)?.min(rest.len())])?
        {
            return ClientHello::parse(body, Transport::Tcp).map(Some);
        }
        self.gather(bytes)?;
        let body = ClientHello::body(&self.message)?;
        self.is_done = body.is_some();
        body.map(|body| ClientHello::parse(body, Transport::Tcp)).transpose()
    }

    fn gather(&mut self, mut bytes: &[u8]) -> Result<(), Error> {
        while let Some(first) = bytes.first()
            && ClientHello::body(&self.message)?.is_none()
        {
            let used = if self.header.is_full() {
                // There is room, or `body` would have found the message whole or too long.
                let length = bytes.len().min(self.left_in_record).min(self.message.remaining_capacity());
                self.message.try_extend_from_slice(&bytes[..length]).map_err(|_| Error::Malformed("TLS record"))?;
                self.left_in_record -= length;
                if self.left_in_record == 0 {
                    self.header.clear();
                }
                length
            } else {
                self.header.push(*first);
                self.left_in_record = record_length(&self.header)?;
                1
            };
            bytes = &bytes[used..];
        }
        Ok(())
    }
}

/// Checks as much of a record's header as there is, so that another protocol is refused at its first byte.
#[inline]
fn record_length(header: &[u8]) -> Result<usize, Error> {
    match *header {
        [kind, ..] if usize::from(kind) != HANDSHAKE => Err(Error::Unexpected("a TLS handshake")),
        [_, major, ..] if major != 3 => Err(Error::Unexpected("a TLS handshake")),
        // Otherwise a client could send records for ever.
        [_, _, _, 0, 0] => Err(Error::Malformed("TLS record: it is empty")),
        [_, _, _, high, low] => Ok(u16::from_be_bytes([high, low]).into()),
        _ => Ok(0),
    }
}
