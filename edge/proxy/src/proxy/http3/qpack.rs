//! QPACK (RFC 9204) with no dynamic table. No I/O.

use std::borrow::Cow;

use httlib_huffman::DecoderSpeed;

use super::static_table::STATIC_TABLE;

/// What a block starts with when it needs no dynamic table.
pub(super) const PREFIX: [u8; 2] = [0, 0];

pub(super) type Line<'a> = (Cow<'a, [u8]>, Cow<'a, [u8]>);

/// The block is cut off, or refers to a dynamic table.
#[derive(Debug, PartialEq)]
pub(super) struct Undecodable;

/// What is left of a block.
pub(super) struct Decoder<'a>(&'a [u8]);

impl<'a> Decoder<'a> {
    pub(super) fn new(block: &'a [u8]) -> Result<Self, Undecodable> {
        let mut decoder = Self(block);
        let required_inserts = decoder.number(8);
        let base = decoder.number(7);
        if required_inserts == Some(0) && base.is_some() { Ok(decoder) } else { Err(Undecodable) }
    }

    /// The next name and value.
    pub(super) fn next_line(&mut self) -> Result<Option<Line<'a>>, Undecodable> {
        self.0.first().map(|first| self.line(*first).ok_or(Undecodable)).transpose()
    }

    fn line(&mut self, first: u8) -> Option<Line<'a>> {
        // The four high bits tell the form. Of the first two forms, only those on the static table are taken.
        match first >> 4 {
            0b1100..=0b1111 => {
                let (name, value) = STATIC_TABLE.get(self.number(6)?)?;
                Some((name.as_bytes().into(), value.as_bytes().into()))
            }
            0b0101 | 0b0111 => Some((STATIC_TABLE.get(self.number(4)?)?.0.as_bytes().into(), self.string(7)?)),
            0b0010 | 0b0011 => Some((self.string(3)?, self.string(7)?)),
            _ => None,
        }
    }

    /// It starts in the low `bits` of a byte (RFC 7541, section 5.1).
    fn number(&mut self, bits: u32) -> Option<usize> {
        let full = (1 << bits) - 1;
        let mut number = usize::from(*self.0.split_off_first()?) & full;
        if number < full {
            return Some(number);
        }
        for shift in [0, 7, 14, 21] {
            let byte = *self.0.split_off_first()?;
            number += usize::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(number);
            }
        }
        None
    }

    /// The bit above its length says whether it is in Huffman's code.
    fn string(&mut self, bits: u32) -> Option<Cow<'a, [u8]>> {
        let is_huffman = self.0.first()? >> bits & 1 == 1;
        let length = self.number(bits)?;
        let bytes = self.0.split_off(..length)?;
        if !is_huffman {
            return Some(bytes.into());
        }
        let mut decoded = Vec::with_capacity(length * 8 / 5);
        httlib_huffman::decode(bytes, &mut decoded, DecoderSpeed::FourBits).ok()?;
        Some(decoded.into())
    }
}

/// The name must be in lower case.
pub(super) fn write_line(block: &mut Vec<u8>, name: &str, value: &[u8]) {
    let mut entries = STATIC_TABLE.iter().enumerate().filter(|(_, entry)| entry.0 == name);
    if let Some((index, _)) = entries.clone().find(|(_, entry)| entry.1.as_bytes() == value) {
        return write_number(block, 0b1100_0000, 6, index);
    } else if let Some((index, _)) = entries.next() {
        write_number(block, 0b0101_0000, 4, index);
    } else {
        write_number(block, 0b0010_0000, 3, name.len());
        block.extend_from_slice(name.as_bytes());
    }
    write_number(block, 0, 7, value.len());
    block.extend_from_slice(value);
}

fn write_number(block: &mut Vec<u8>, form: u8, bits: u32, number: usize) {
    let full = (1 << bits) - 1;
    block.push(form | number.min(full) as u8);
    let Some(mut rest) = number.checked_sub(full) else { return };
    while rest >= 0x80 {
        block.push(rest as u8 | 0x80);
        rest >>= 7;
    }
    block.push(rest as u8);
}

#[cfg(test)]
mod tests {
    use super::*;

    fn decode(block: &[u8]) -> Result<Vec<Line<'_>>, Undecodable> {
        let mut decoder = Decoder::new(block)?;
        std::iter::from_fn(|| decoder.next_line().transpose()).collect()
    }

    #[test]
    fn the_first_example_of_the_rfc_is_read_and_written() {
        let example = b"\x00\x00\x51\x0b/index.html";
        assert_eq!(decode(example), Ok(vec![(b":path"[..].into(), b"/index.html"[..].into())]));
        let mut block = PREFIX.to_vec();
        write_line(&mut block, ":path", b"/index.html");
        assert_eq!(block, example);
    }

    #[test]
    fn every_entry_and_length_comes_back() {
        let long = (0..300).map(|length| ("x".repeat(length + 1), "y".repeat(length * 60)));
        for (name, value) in STATIC_TABLE.iter().map(|(name, value)| (name.to_string(), value.to_string())).chain(long)
        {
            let mut block = PREFIX.to_vec();
            write_line(&mut block, &name, value.as_bytes());
            assert_eq!(decode(&block), Ok(vec![(name.as_bytes().into(), value.as_bytes().into())]));
        }
    }

    #[test]
    fn dynamic_entries_and_broken_blocks_are_refused_and_nothing_panics() {
        for block in [&[][..], &[1, 0], &[0, 0, 0x80], &[0, 0, 0x10], &[0, 0, 0xff, 36], &[0, 0, 0x51, 2, b'/']] {
            assert_eq!(decode(block), Err(Undecodable), "{block:?}");
        }
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..50_000 {
            let length = random.u8(..12);
            let start = [0, 0, 0x51, 0x80 | length];
            let block: Vec<_> =
                start.into_iter().chain((0..random.u8(..24)).map(|_| random.u8(..) | random.u8(..))).collect();
            assert!(decode(&block).ok().is_none_or(|lines| *lines[0].0 == *b":path"));
        }
    }
}
