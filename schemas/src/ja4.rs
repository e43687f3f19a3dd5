use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A validated JA4 TLS client fingerprint, such as `t13d1516h2_8daaf6152771_e5627efa2ab1`.
///
/// Values are ordered as their text is. The hashes are read in either letter case and written in lower case.
///
/// ```
/// let ja4: whorl_schemas::Ja4 = "t13d1516h2_8DAAF6152771_e5627efa2ab1".parse()?;
/// assert_eq!(ja4.to_string(), "t13d1516h2_8daaf6152771_e5627efa2ab1");
/// # Ok::<(), whorl_schemas::Ja4Error>(())
/// ```
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Ja4([u8; 22]);

/// Why some text is not a JA4.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Ja4Error {
    /// The text does not have 36 characters.
    #[error("a JA4 has 36 characters, not {0}")]
    Length(usize),
    /// The part before the first `_` is malformed.
    #[error("a JA4 starts like t13d1516h2: t, q or d, the TLS version, d or i, two counts and two ALPN characters")]
    Prefix,
    /// One of the parts after the first `_` is malformed.
    #[error("a JA4 ends in two hashes of 12 hex digits, each after an underscore")]
    Hash,
}

const PREFIX_LEN: usize = 10;
/// Where each hash starts in the text, and in the packed bytes.
const HASHES: [(usize, usize); 2] = [(11, 10), (24, 16)];
const HEX: &[u8; 16] = b"0123456789abcdef";
const NOT_HEX: u8 = 0xff;
const NIBBLES: [u8; 256] = {
    let mut table = [NOT_HEX; 256];
    let mut value = 0;
    while value < 16 {
        table[HEX[value] as usize] = value as u8;
        table[HEX[value].to_ascii_uppercase() as usize] = value as u8;
        value += 1;
    }
    table
};

impl Ja4 {
    /// The packed form that Whorl's files hold: the ten characters of the prefix, then the bytes of both hashes.
    #[doc(hidden)]
    pub fn as_packed(&self) -> &[u8; 22] {
        &self.0
    }

    #[doc(hidden)]
    pub fn from_packed(packed: [u8; 22]) -> Result<Self, Ja4Error> {
        let [transport, major, minor, sni, c0, c1, e0, e1, a0, a1, ..] = packed;
        let valid = matches!(transport, b't' | b'q' | b'd')
            && matches!((major, minor), (b'1', b'0'..=b'3') | (b's' | b'd', b'1'..=b'3') | (b'0', b'0'))
            && matches!(sni, b'd' | b'i')
            && [c0, c1, e0, e1].iter().all(u8::is_ascii_digit)
            && [a0, a1].iter().all(u8::is_ascii_alphanumeric);
        if valid { Ok(Self(packed)) } else { Err(Ja4Error::Prefix) }
    }

    /// The text form, with no allocation.
    pub fn to_ascii(&self) -> [u8; 36] {
        let mut text = [b'_'; 36];
        text[..PREFIX_LEN].copy_from_slice(&self.0[..PREFIX_LEN]);
        for (in_text, in_packed) in HASHES {
            for (index, byte) in self.0[in_packed..in_packed + 6].iter().enumerate() {
                text[in_text + 2 * index] = HEX[usize::from(byte >> 4)];
                text[in_text + 2 * index + 1] = HEX[usize::from(byte & 15)];
            }
        }
        text
    }
}

impl FromStr for Ja4 {
    type Err = Ja4Error;

    fn from_str(text: &str) -> Result<Self, Ja4Error> {
        let text: &[u8; 36] = text.as_bytes().try_into().map_err(|_| Ja4Error::Length(text.chars().count()))?;
        let mut packed = [0; 22];
        packed[..PREFIX_LEN].copy_from_slice(&text[..PREFIX_LEN]);
        let mut all_nibbles = 0;
        for (in_text, in_packed) in HASHES {
            for index in 0..6 {
                let high = NIBBLES[usize::from(text[in_text + 2 * index])];
                let low = NIBBLES[usize::from(text[in_text + 2 * index + 1])];
                all_nibbles |= high | low;
                packed[in_packed + index] = high << 4 | low;
            }
        }
        let ja4 = Self::from_packed(packed)?;
        let separated = HASHES.iter().all(|(in_text, _)| text[in_text - 1] == b'_');
        if separated && all_nibbles != NOT_HEX { Ok(ja4) } else { Err(Ja4Error::Hash) }
    }
}

impl fmt::Display for Ja4 {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(str::from_utf8(&self.to_ascii()).map_err(|_| fmt::Error)?)
    }
}

impl fmt::Debug for Ja4 {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Ja4({self})")
    }
}

impl Serialize for Ja4 {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() { serializer.collect_str(self) } else { self.0.serialize(serializer) }
    }
}

impl<'de> Deserialize<'de> for Ja4 {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let parsed = if deserializer.is_human_readable() {
            String::deserialize(deserializer)?.parse()
        } else {
            Self::from_packed(Deserialize::deserialize(deserializer)?)
        };
        parsed.map_err(serde::de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn valid_fingerprints_keep_their_text_and_its_order() {
        let sorted = [
            "dd2i0101h1_000000000000_000000000000",
            "q13d0312h3_55b375c5d22e_06cda9e17597",
            "t00i000000_000000000000_000000000000",
            "t13d1516H2_8daaf6152771_e5627efa2ab1",
            "t13d1516h2_8daaf6152771_95627efa2ab1",
            "t13d1516h2_8daaf6152771_e5627efa2ab1",
            "ts3i9999zz_ffffffffffff_ffffffffffff",
        ];
        let parsed = sorted.map(|text| text.parse::<Ja4>().unwrap());
        assert_eq!(parsed.map(|ja4| ja4.to_string()), sorted);
        assert!(parsed.is_sorted_by(|a, b| a < b));
    }

    #[test]
    fn malformed_fingerprints_say_what_is_wrong() {
        for (text, error) in [
            ("", Ja4Error::Length(0)),
            ("t13d1516http/1.1_8daaf6152771_e5627efa2ab1", Ja4Error::Length(42)),
            ("x13d1516h2_8daaf6152771_e5627efa2ab1", Ja4Error::Prefix),
            ("t14d1516h2_8daaf6152771_e5627efa2ab1", Ja4Error::Prefix),
            ("t13d15x6h2_8daaf6152771_e5627efa2ab1", Ja4Error::Prefix),
            ("t13d1516<\"_8daaf6152771_e5627efa2ab1", Ja4Error::Prefix),
            ("t13d1516h2-8daaf6152771_e5627efa2ab1", Ja4Error::Hash),
            ("t13d1516h2_8daaf6152771_e5627efa2abg", Ja4Error::Hash),
        ] {
            assert_eq!(text.parse::<Ja4>(), Err(error), "{text}");
        }
    }
}
