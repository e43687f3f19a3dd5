use std::fmt;
use std::hash::{Hash, Hasher};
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
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
// Big-endian words, which hash and compare quicker than bytes: eight characters of the prefix, its last two over the
// first hash, and the second hash.
pub struct Ja4([u64; 3]);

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
const HASH_STARTS: [usize; 2] = [11, 24];
const HASH_DIGITS: usize = 12;
const HASH_MASK: u64 = (1 << 48) - 1;
const HEX: &[u8; 16] = b"0123456789abcdef";
/// The prefix of a stand-in, as it is stored and as it is shown. No JA4 starts with an `a`.
const STAND_IN: &[u8; PREFIX_LEN] = b"a00i000000";
const STAND_IN_SHOWN: &[u8; PREFIX_LEN] = b"agent-hash";

/// Where in the prefix each character may stand. Comparing instead would take branches that nothing can predict.
const CLASSES: [u8; 256] = {
    let mut table = [0; 256];
    let mut byte = 0u8;
    while byte < 128 {
        table[byte as usize] = match byte {
            b'd' => ALPN | TRANSPORT | SNI,
            b't' | b'q' => ALPN | TRANSPORT,
            b'i' => ALPN | SNI,
            b'0'..=b'9' => ALPN | DIGIT,
            b'a'..=b'z' | b'A'..=b'Z' => ALPN,
            _ => 0,
        };
        byte += 1;
    }
    table
};
const TRANSPORT: u8 = 1;
const SNI: u8 = 2;
const DIGIT: u8 = 4;
const ALPN: u8 = 8;

impl Ja4 {
    /// The form in binary events: the ten characters of the prefix, then the bytes of both hashes.
    #[doc(hidden)]
    #[inline]
    pub fn to_packed(self) -> [u8; 22] {
        let mut packed = [0; 22];
        packed[14..].copy_from_slice(&self.0[2].to_be_bytes());
        packed[8..16].copy_from_slice(&self.0[1].to_be_bytes());
        packed[..8].copy_from_slice(&self.0[0].to_be_bytes());
        packed
    }

    #[doc(hidden)]
    #[inline]
    pub fn from_packed(packed: [u8; 22]) -> Result<Self, Ja4Error> {
        Self::from_stored(&packed, [word(&packed[8..]) & HASH_MASK, word(&packed[14..]) & HASH_MASK])
    }

    /// The form in slices and snapshots. With the four digits in two bytes, a snapshot's row fits one cache line.
    #[doc(hidden)]
    #[inline(always)]
    pub fn to_key(self) -> [u8; 20] {
        let [start, first, second] = self.0;
        let digits = start & 0x0f0f_0f0f;
        let mut key = [0; 20];
        key[..8].copy_from_slice(&((digits | digits >> 12) << 48 | second).to_le_bytes());
        key[8..16].copy_from_slice(&first.to_le_bytes());
        key[16..].copy_from_slice(&((start >> 32) as u32).to_le_bytes());
        key
    }

    #[doc(hidden)]
    #[inline]
    pub fn from_key(key: &[u8; 20]) -> Result<Self, Ja4Error> {
        let [second, first, end] = [0, 8, 12].map(|at| word(&key[at..]).swap_bytes());
        let digits = second >> 48 & 0x0f0f | (second >> 48 & 0xf0f0) << 12 | 0x3030_3030;
        let mut prefix = [0; PREFIX_LEN];
        prefix[..8].copy_from_slice(&(end >> 32 << 32 | digits).to_be_bytes());
        prefix[8..].copy_from_slice(&((first >> 48) as u16).to_be_bytes());
        Self::from_stored(&prefix, [first & HASH_MASK, second & HASH_MASK])
    }

    /// Whether this is no JA4, but takes the place of one in an [`Event`](crate::Event) of a client that had none.
    #[doc(hidden)]
    #[inline(always)]
    pub fn is_stand_in(&self) -> bool {
        self.0[0] >> 56 == u64::from(STAND_IN[0])
    }

    /// Reads whatever `Display` writes.
    #[doc(hidden)]
    pub fn parse_or_stand_in(text: &str) -> Result<Self, Ja4Error> {
        match <&[u8; 36]>::try_from(text.as_bytes()) {
            Ok(text) if text.starts_with(STAND_IN_SHOWN) => {
                hashes_of(text).map(Self::stand_in_of).ok_or(Ja4Error::Hash)
            }
            _ => text.parse(),
        }
    }

    #[inline]
    pub(crate) fn stand_in_of(hashes: [u64; 2]) -> Self {
        Self([word(STAND_IN), word(&STAND_IN[2..]) << 48 | hashes[0] & HASH_MASK, hashes[1] & HASH_MASK])
    }

    pub(crate) fn second_hash(self) -> u64 {
        self.0[2]
    }

    #[inline(always)]
    fn from_stored(start: &[u8], hashes: [u64; 2]) -> Result<Self, Ja4Error> {
        Self::new(start, hashes)
            .or_else(|error| start.starts_with(STAND_IN).then(|| Self::stand_in_of(hashes)).ok_or(error))
    }

    /// `start` begins with the prefix.
    #[inline(always)]
    fn new(start: &[u8], hashes: [u64; 2]) -> Result<Self, Ja4Error> {
        let [transport, major, minor, sni, c0, c1, e0, e1, a0, a1, ..] = *start else { return Err(Ja4Error::Prefix) };
        let classes = [
            (transport, TRANSPORT),
            (sni, SNI),
            (c0, DIGIT),
            (c1, DIGIT),
            (e0, DIGIT),
            (e1, DIGIT),
            (a0, ALPN),
            (a1, ALPN),
        ];
        let valid = classes.iter().all(|(byte, class)| CLASSES[usize::from(*byte)] & class != 0)
            && matches!((major, minor), (b'1', b'0'..=b'3') | (b's' | b'd', b'1'..=b'3') | (b'0', b'0'));
        let alpn = u64::from(u16::from_be_bytes([a0, a1]));
        if valid { Ok(Self([word(start), alpn << 48 | hashes[0], hashes[1]])) } else { Err(Ja4Error::Prefix) }
    }

    /// The text form, with no allocation.
    pub fn to_ascii(&self) -> [u8; 36] {
        let mut text = [b'_'; 36];
        let packed = self.to_packed();
        text[..PREFIX_LEN].copy_from_slice(if self.is_stand_in() { STAND_IN_SHOWN } else { &packed[..PREFIX_LEN] });
        for (start, hash) in HASH_STARTS.into_iter().zip(&self.0[1..]) {
            for (index, digit) in text[start..start + HASH_DIGITS].iter_mut().rev().enumerate() {
                *digit = HEX[(hash >> (4 * index)) as usize & 15];
            }
        }
        text
    }
}

#[inline(always)]
fn word(bytes: &[u8]) -> u64 {
    bytes.first_chunk().map_or(0, |word| u64::from_be_bytes(*word))
}

#[inline(always)]
fn hashes_of(text: &[u8; 36]) -> Option<[u64; 2]> {
    let [first, second] = HASH_STARTS.map(|start| &text[start..]);
    // The last four digits of both share a word.
    let ends = eight_hex_digits(word(&first[4..]) << 32 | word(&second[4..]) & 0xffff_ffff)?;
    let hashes =
        [eight_hex_digits(word(first))? << 16 | ends >> 16, eight_hex_digits(word(second))? << 16 | ends & 0xffff];
    HASH_STARTS.iter().all(|start| text[start - 1] == b'_').then_some(hashes)
}

/// The value of a word's eight characters, all at once.
#[inline(always)]
fn eight_hex_digits(text: u64) -> Option<u64> {
    const EACH: u64 = 0x0101_0101_0101_0101;
    // Sets the top bit of each ASCII byte that is in the range.
    let within = |bytes: u64, low: u64, high: u64| {
        bytes.wrapping_add(EACH * (0x80 - low)) & !bytes.wrapping_add(EACH * (0x7f - high))
    };
    let letters = within(text | (EACH * 0x20), 0x61, 0x66);
    if (within(text, 0x30, 0x39) | letters) & !text & (EACH * 0x80) != EACH * 0x80 {
        return None;
    }
    let nibbles = (text & (EACH * 0x0f)) + 9 * (letters >> 7 & EACH);
    let bytes = (nibbles >> 4 | nibbles) & 0x00ff_00ff_00ff_00ff;
    let pairs = (bytes >> 8 | bytes) & 0x0000_ffff_0000_ffff;
    Some((pairs >> 16 | pairs) & 0xffff_ffff)
}

impl FromStr for Ja4 {
    type Err = Ja4Error;

    #[inline(always)]
    fn from_str(text: &str) -> Result<Self, Ja4Error> {
        let text: &[u8; 36] = text.as_bytes().try_into().map_err(|_| Ja4Error::Length(text.chars().count()))?;
        let hashes = hashes_of(text);
        let ja4 = Self::new(text, hashes.unwrap_or_default())?;
        hashes.map(|_| ja4).ok_or(Ja4Error::Hash)
    }
}

// A derived one would pass a length and a slice, which is a hasher's slow path.
impl Hash for Ja4 {
    #[inline]
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.0.iter().for_each(|word| hasher.write_u64(*word));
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
        if serializer.is_human_readable() {
            serializer.collect_str(self)
        } else {
            self.to_packed().serialize(serializer)
        }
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
        assert!(parsed.iter().all(|ja4| Ja4::from_packed(ja4.to_packed()) == Ok(*ja4)));
        assert!(parsed.iter().all(|ja4| Ja4::from_key(&ja4.to_key()) == Ok(*ja4)));
        assert!(parsed.is_sorted_by(|a, b| a < b));
    }

    #[test]
    fn every_byte_in_every_place_is_a_hex_digit_only_if_it_is_one() {
        for (place, byte) in (0..8).flat_map(|place| (0..=255).map(move |byte| (place, byte))) {
            let mut text = *b"09afAF5c";
            text[place] = byte;
            let plainly = text.iter().try_fold(0, |value, digit| Some(value << 4 | char::from(*digit).to_digit(16)?));
            assert_eq!(eight_hex_digits(word(&text)), plainly.map(u64::from), "{text:?}");
        }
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
