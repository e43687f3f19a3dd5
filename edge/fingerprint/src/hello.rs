//! The ClientHello (RFC 8446, section 4.1.2; RFC 6347, section 4.2.1).

use crate::Error;
use crate::cursor::Cursor;

/// The longest hello that is read. One with a post-quantum key share has about 2 KiB.
pub const MAX_HELLO_BYTES: usize = 32 << 10;

pub(crate) const HANDSHAKE: usize = 22;
pub(crate) const CLIENT_HELLO: usize = 1;
pub(crate) const SERVER_NAME: u16 = 0;
pub(crate) const ALPN: u16 = 16;
const SIGNATURE_ALGORITHMS: u16 = 13;
const SUPPORTED_VERSIONS: u16 = 43;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Transport {
    Tcp,
    Quic { version: u32 },
    Dtls,
}

/// A well-formed ClientHello. It borrows the bytes that it was read from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ClientHello<'a> {
    pub(crate) transport: Transport,
    pub(crate) own_version: u16,
    body: &'a [u8],
    ciphers: &'a [u8],
    extensions: &'a [u8],
    versions: &'a [u8],
    algorithms: &'a [u8],
    protocols: &'a [u8],
}

impl<'a> ClientHello<'a> {
    /// The body of the handshake message that `bytes` start with; `None` if it is not all there.
    #[inline]
    pub(crate) fn body(bytes: &'a [u8]) -> Result<Option<&'a [u8]>, Error> {
        let mut cursor = Cursor(bytes);
        if cursor.number::<1>().is_some_and(|kind| kind != CLIENT_HELLO) {
            return Err(Error::Unexpected("a ClientHello"));
        }
        let Some(length) = cursor.number::<3>() else { return Ok(None) };
        Error::limit(length + 4, MAX_HELLO_BYTES)?;
        Ok(cursor.take(length))
    }

    #[inline]
    pub(crate) fn parse(body: &'a [u8], transport: Transport) -> Result<Self, Error> {
        let mut hello = Self::outline(Cursor(body), transport).ok_or(Error::Malformed("ClientHello"))?;
        let mut rest = Cursor(hello.extensions);
        let mut found = [None; 3];
        while !rest.is_empty() {
            let (kind, mut body) = next_extension(&mut rest).ok_or(Error::Malformed("list of extensions"))?;
            let (index, list, what) = match kind {
                SUPPORTED_VERSIONS => (0, body.vector::<1>().filter(is_even), "list of versions"),
                SIGNATURE_ALGORITHMS => (1, body.vector::<2>().filter(is_even), "list of signature algorithms"),
                ALPN => (2, body.vector::<2>().filter(|list| is_names(Cursor(list))), "list of protocols"),
                _ => continue,
            };
            // Of a repeated extension, the first counts.
            found[index].get_or_insert(list.ok_or(Error::Malformed(what))?);
        }
        [hello.versions, hello.algorithms, hello.protocols] = found.map(Option::unwrap_or_default);
        Ok(hello)
    }

    #[inline]
    fn outline(mut body: Cursor<'a>, transport: Transport) -> Option<Self> {
        let whole = body.0;
        let own_version = body.number::<2>()? as u16;
        let _random = body.take(32)?;
        let _session = body.vector::<1>()?;
        if transport == Transport::Dtls {
            let _cookie = body.vector::<1>()?;
        }
        let ciphers = body.vector::<2>().filter(is_even)?;
        let _compressions = body.vector::<1>()?;
        let extensions = if body.is_empty() { &[] } else { body.vector::<2>()? };
        let hello = Self {
            transport,
            own_version,
            body: whole,
            ciphers,
            extensions,
            versions: &[],
            algorithms: &[],
            protocols: &[],
        };
        body.is_empty().then_some(hello)
    }

    /// The host that it asks for. One that is not printable ASCII is no host, and is left out.
    pub fn sni(&self) -> Option<&'a str> {
        let mut names = Cursor(Cursor(self.extension(SERVER_NAME)?).vector::<2>()?);
        let kind = names.number::<1>()?;
        let name = names.vector::<2>()?;
        str::from_utf8(name).ok().filter(|_| kind == 0 && !name.is_empty() && name.iter().all(u8::is_ascii_graphic))
    }

    /// The protocols that it offers, in its own order and without GREASE.
    pub fn alpn(&self) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        let mut names = Cursor(self.protocols);
        let names = std::iter::from_fn(move || names.vector::<1>());
        names.filter(|name| !matches!(name, [high, low] if is_grease(u16::from_be_bytes([*high, *low]))))
    }

    /// Whether it has a GREASE cipher or extension (RFC 8701), as those of Chromium and Safari do over TCP.
    pub fn has_grease(&self) -> bool {
        codes(self.ciphers).count() < self.ciphers.len() / 2 || self.all_extensions().any(|(kind, _)| is_grease(kind))
    }

    /// Its length without the message's header, and its random bytes.
    #[doc(hidden)]
    pub fn length_and_random(&self) -> (usize, Option<[u8; 32]>) {
        (self.body.len(), self.body.get(2..).and_then(<[u8]>::first_chunk).copied())
    }

    /// The cipher that it prefers among those.
    #[doc(hidden)]
    pub fn first_cipher_among(&self, supported: &[u16]) -> Option<u16> {
        self.ciphers().find(|cipher| supported.contains(cipher))
    }

    #[inline]
    fn all_extensions(&self) -> impl Iterator<Item = (u16, &'a [u8])> + Clone + use<'a> {
        let mut rest = Cursor(self.extensions);
        std::iter::from_fn(move || next_extension(&mut rest).map(|(kind, body)| (kind, body.0)))
    }

    pub(crate) fn extension(&self, kind: u16) -> Option<&'a [u8]> {
        self.all_extensions().find(|(other, _)| *other == kind).map(|(_, body)| body)
    }

    /// This and the three lists below are in the hello's order, without GREASE.
    #[inline]
    pub(crate) fn extensions(&self) -> impl Iterator<Item = u16> + Clone + use<'a> {
        self.all_extensions().map(|(kind, _)| kind).filter(|kind| !is_grease(*kind))
    }

    #[inline]
    pub(crate) fn ciphers(&self) -> impl Iterator<Item = u16> + Clone + use<'a> {
        codes(self.ciphers)
    }

    #[inline]
    pub(crate) fn versions(&self) -> impl Iterator<Item = u16> + use<'a> {
        codes(self.versions)
    }

    #[inline]
    pub(crate) fn algorithms(&self) -> impl Iterator<Item = u16> + Clone + use<'a> {
        codes(self.algorithms)
    }
}

#[inline]
fn next_extension<'a>(rest: &mut Cursor<'a>) -> Option<(u16, Cursor<'a>)> {
    Some((rest.number::<2>()? as u16, Cursor(rest.vector::<2>()?)))
}

fn is_even(list: &&[u8]) -> bool {
    list.len().is_multiple_of(2)
}

fn is_names(mut list: Cursor<'_>) -> bool {
    while !list.is_empty() {
        if list.vector::<1>().is_none() {
            return false;
        }
    }
    true
}

#[inline]
pub(crate) fn codes(list: &[u8]) -> impl Iterator<Item = u16> + Clone {
    list.as_chunks().0.iter().map(|code| u16::from_be_bytes(*code)).filter(|code| !is_grease(*code))
}

/// 0x0a0a, 0x1a1a, … 0xfafa.
#[inline]
fn is_grease(code: u16) -> bool {
    (code & 0x0f0f == 0x0a0a) & (code >> 8 == code & 0xff)
}
