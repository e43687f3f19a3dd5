//! The parts of a JA4.

use std::fmt;

use serde::Deserialize;
use sha2::{Digest, Sha256};
use whorl_schemas::Ja4;

/// The second or third part of a JA4, as text.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Hash(pub(super) [u8; 12]);

impl Hash {
    pub(super) fn of(text: &str) -> Self {
        let digest = Sha256::digest(text);
        let nibble = |index: usize| digest[index / 2] >> (4 - index % 2 * 4) & 15;
        Self(std::array::from_fn(|index| b"0123456789abcdef"[usize::from(nibble(index))]))
    }
}

impl TryFrom<String> for Hash {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let digits = text.as_bytes().try_into().ok().filter(|_| is_hex(&text));
        digits.map(Self).ok_or_else(|| format!("{text:?} is not the middle part of a JA4: 12 hex digits in lower case"))
    }
}

impl fmt::Display for Hash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.escape_ascii().fmt(f)
    }
}

pub(super) fn is_hex(text: &str) -> bool {
    text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

/// A JA4, and whether its hello had GREASE.
#[derive(Clone, Copy)]
pub(crate) struct Handshake {
    text: [u8; 36],
    pub(super) grease: Option<bool>,
}

impl Handshake {
    pub(crate) fn new(ja4: Ja4, grease: Option<bool>) -> Self {
        Self { text: ja4.to_ascii(), grease }
    }

    pub(super) fn ciphers(&self) -> Hash {
        Hash(std::array::from_fn(|index| self.text[11 + index]))
    }

    /// It covers the signature algorithms too.
    pub(super) fn extensions(&self) -> Hash {
        Hash(std::array::from_fn(|index| self.text[24 + index]))
    }

    pub(super) fn with_extensions(mut self, extensions: Hash) -> Option<Ja4> {
        self.text[24..].copy_from_slice(&extensions.0);
        str::from_utf8(&self.text).ok()?.parse().ok()
    }

    pub(super) fn cipher_count(&self) -> u8 {
        self.number(4)
    }

    /// With SNI, whether or not it was sent.
    pub(super) fn extension_count(&self) -> u8 {
        self.number(6) + u8::from(self.text[3] == b'i')
    }

    fn number(&self, at: usize) -> u8 {
        (self.text[at] - b'0') * 10 + (self.text[at + 1] - b'0')
    }

    pub(super) fn is_quic(&self) -> bool {
        self.text[0] == b'q'
    }

    pub(super) fn is_tls13(&self) -> bool {
        self.text[1..3] == *b"13"
    }

    pub(super) fn offers_http(&self) -> bool {
        matches!(self.text[8..10], [b'h', b'1'..=b'3'])
    }
}
