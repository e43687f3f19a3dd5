//! Percent-escapes and Base64.

use base64::engine::GeneralPurpose;
use base64::engine::general_purpose::{NO_PAD, STANDARD, STANDARD_NO_PAD, URL_SAFE, URL_SAFE_NO_PAD};
use base64::{Engine, alphabet};

use crate::expression::uri::hex_byte;
use crate::expression::value::Bytes;

/// A way to decode percent-escapes.
#[derive(Clone, Copy, Debug)]
pub(in crate::expression) struct Percent {
    /// Whether what was decoded is decoded again, until no escape is left.
    pub(super) is_recursive: bool,
    /// Whether `%uXXXX` is an escape.
    pub(super) takes_unicode: bool,
    pub(super) plus_is_space: bool,
}

#[derive(Clone, Copy, Debug)]
pub(in crate::expression) struct Base64 {
    pub(in crate::expression) is_url_safe: bool,
    pub(in crate::expression) is_padded: bool,
}

impl Percent {
    /// `%XX`, once.
    pub(in crate::expression) const ONLY: Self =
        Self { is_recursive: false, takes_unicode: false, plus_is_space: false };

    /// An escape is decoded as soon as its last byte is written, so any depth of escaping takes one pass.
    pub(in crate::expression) fn decode(self, text: &[u8]) -> Bytes {
        let mut out = Bytes::new();
        // What is before this has been decoded, and may not be again.
        let mut settled = 0;
        for &byte in text {
            out.push(byte);
            while self.decode_end(&mut out, settled) {
                if !self.is_recursive {
                    settled = out.len();
                }
            }
        }
        out
    }

    fn decode_end(self, out: &mut Bytes, settled: usize) -> bool {
        let mut utf8 = [0; 4];
        let (length, decoded): (_, &[u8]) = match out[settled..] {
            [.., b'+'] if self.plus_is_space => (1, b" "),
            [.., b'%', high, low] if let Some(byte) = hex_byte(high, low) => (3, &[byte]),
            ref open
                if self.takes_unicode
                    && let Some((length, char)) = unicode_at_end(open) =>
            {
                (length, char.encode_utf8(&mut utf8).as_bytes())
            }
            _ => return false,
        };
        out.truncate(out.len() - length);
        out.extend_from_slice(decoded);
        true
    }
}

/// The length of the escape, or of the pair of surrogates, and its character.
fn unicode_at_end(text: &[u8]) -> Option<(usize, char)> {
    let unit = |text: &[u8]| match text {
        [.., b'%', b'u' | b'U', a, b, c, d] => code_unit([*a, *b, *c, *d]),
        _ => None,
    };
    let last = unit(text)?;
    match char::from_u32(last.into()) {
        Some(char) => Some((6, char)),
        None => Some((12, surrogate_pair(unit(&text[..text.len() - 6])?, last)?)),
    }
}

pub(super) fn code_unit([a, b, c, d]: [u8; 4]) -> Option<u16> {
    Some(u16::from_be_bytes([hex_byte(a, b)?, hex_byte(c, d)?]))
}

pub(super) fn surrogate_pair(high: u16, low: u16) -> Option<char> {
    char::decode_utf16([high, low]).next()?.ok().filter(|char| char.len_utf16() == 2)
}

impl Base64 {
    pub(in crate::expression) fn encode(self, bytes: &[u8]) -> Option<Bytes> {
        let engine = match (self.is_url_safe, self.is_padded) {
            (false, false) => &STANDARD_NO_PAD,
            (false, true) => &STANDARD,
            (true, false) => &URL_SAFE_NO_PAD,
            (true, true) => &URL_SAFE,
        };
        let mut out = Bytes::from_elem(0, base64::encoded_len(bytes.len(), self.is_padded)?);
        engine.encode_slice(bytes, &mut out).ok()?;
        Some(out)
    }

    /// As lenient as origins are: it takes both alphabets, any padding, and white space.
    pub(super) fn decode(text: &[u8]) -> Option<Bytes> {
        static LENIENT: GeneralPurpose =
            GeneralPurpose::new(&alphabet::STANDARD, NO_PAD.with_decode_allow_trailing_bits(true));
        let standard = |byte: &u8| match byte {
            b'-' => Some(b'+'),
            b'_' => Some(b'/'),
            _ => Some(*byte).filter(|byte| *byte != b'=' && !byte.is_ascii_whitespace()),
        };
        let digits: Bytes = text.iter().filter_map(standard).collect();
        let mut out = Bytes::from_elem(0, base64::decoded_len_estimate(digits.len()));
        let length = LENIENT.decode_slice(&digits, &mut out).ok()?;
        out.truncate(length);
        Some(out)
    }
}
