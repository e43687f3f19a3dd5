//! A ClientHello in DTLS records (RFC 6347, sections 4.1 and 4.2.2).

use crate::cursor::Cursor;
use crate::hello::{CLIENT_HELLO, HANDSHAKE, Transport};
use crate::{ClientHello, Error, MAX_HELLO_BYTES, Pieces};

/// Reads the ClientHello in a client's DTLS datagrams, whose fragments may come in any order.
#[derive(Clone, Debug, Default)]
pub struct DtlsReader {
    /// The sequence number and the length of the hello that is being gathered.
    message: Option<(usize, usize)>,
    pieces: Pieces,
    is_done: bool,
}

impl DtlsReader {
    /// A reader that has been fed nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Takes one datagram, and returns the first hello once it is whole; after that, always `None`.
    ///
    /// An error is about this datagram alone, since DTLS often shares its port with STUN.
    pub fn feed(&mut self, datagram: &[u8]) -> Result<Option<ClientHello<'_>>, Error> {
        let mut records = Cursor(datagram);
        while !self.is_done && !records.is_empty() {
            let mut record = next_record(&mut records).ok_or(Error::Unexpected("a DTLS handshake"))?;
            while !record.is_empty() {
                if let Some(length) = self.add(&mut record)? {
                    self.is_done = true;
                    return ClientHello::parse(&self.pieces.start()[..length], Transport::Dtls).map(Some);
                }
            }
        }
        Ok(None)
    }

    /// Returns the hello's length if this fragment made it whole.
    fn add(&mut self, record: &mut Cursor<'_>) -> Result<Option<usize>, Error> {
        if record.number::<1>() != Some(CLIENT_HELLO) {
            return Err(Error::Unexpected("a ClientHello"));
        }
        let mut read =
            || Some((record.number::<3>()?, record.number::<2>()?, record.number::<3>()?, record.vector::<3>()?));
        let (length, sequence, offset, fragment) = read()
            .filter(|(length, _, offset, it)| offset + it.len() <= *length)
            .ok_or(Error::Malformed("DTLS fragment"))?;
        Error::limit(length + 4, MAX_HELLO_BYTES)?;
        // A server answers only a whole hello, so the fragments of a second one mean that the first was missed.
        if self.message.replace((sequence, length)) != Some((sequence, length)) {
            self.pieces = Pieces::default();
        }
        self.pieces.add(offset, fragment);
        Ok((self.pieces.start().len() == length).then_some(length))
    }
}

/// A handshake record in the clear. 0x0100 is the version from before the standard, which OpenSSL once sent.
fn next_record<'a>(records: &mut Cursor<'a>) -> Option<Cursor<'a>> {
    let kind = records.number::<1>()?;
    let version = records.number::<2>()?;
    let epoch = records.number::<2>()?;
    let _sequence = records.take(6)?;
    let record = records.vector::<2>()?;
    (kind == HANDSHAKE && (version >> 8 == 0xfe || version == 0x0100) && epoch == 0).then_some(Cursor(record))
}
