//! Searches over a few dozen bytes. They are inlined, since a call to `memchr` or `memcmp` costs more than such a search.

use wide::u8x16;

/// A text to compare with.
#[derive(Clone, Debug, Default)]
pub(crate) struct Needle {
    head: [[u8; 16]; 2],
    /// A bit for each byte of `head` that is in use.
    mask: u32,
    text: Box<[u8]>,
}

impl Needle {
    pub(crate) fn new(text: &str) -> Self {
        let mut head = [[0; 16]; 2];
        let length = text.len().min(32);
        head.as_flattened_mut()[..length].copy_from_slice(&text.as_bytes()[..length]);
        Self { head, mask: ((1u64 << length) - 1) as u32, text: text.as_bytes().into() }
    }

    #[inline(always)]
    pub(crate) fn len(&self) -> usize {
        self.text.len()
    }

    #[inline(always)]
    pub(crate) fn is_at(&self, bytes: &[u8], position: usize) -> bool {
        let Some(rest) = bytes.get(position..) else { return false };
        match rest.as_chunks::<16>().0 {
            [low, high, ..] if self.len() <= 32 => {
                let same = |found: &[u8; 16], wanted| u8x16::from(*found).simd_eq(u8x16::from(wanted)).to_bitmask();
                (same(low, self.head[0]) | same(high, self.head[1]) << 16) & self.mask == self.mask
            }
            _ => rest.len() >= self.len() && self.text.iter().zip(rest).all(|(wanted, found)| wanted == found),
        }
    }
}

/// The first position from `from` on at which `test` sets a lane.
#[inline(always)]
fn first(bytes: &[u8], mut from: usize, test: impl Fn(u8x16) -> u8x16) -> Option<usize> {
    let lanes = |part: &[u8; 16]| test(u8x16::from(*part)).to_bitmask();
    while let [low, high, ..] = bytes.get(from..)?.as_chunks().0 {
        if let found @ 1.. = lanes(low) | lanes(high) << 16 {
            return Some(from + found.trailing_zeros() as usize);
        }
        from += 32;
    }
    let left = bytes.len() - from;
    let found = match bytes.last_chunk::<32>().map(|last| last.as_chunks().0) {
        Some([low, high]) => u64::from(lanes(low) | lanes(high) << 16) >> (32 - left),
        _ => {
            let mut padded = [[0; 16]; 2];
            padded.as_flattened_mut()[..left].copy_from_slice(&bytes[from..]);
            u64::from(lanes(&padded[0]) | lanes(&padded[1]) << 16) & ((1 << left) - 1)
        }
    };
    (found != 0).then(|| from + found.trailing_zeros() as usize)
}

#[inline(always)]
pub(crate) fn find(bytes: &[u8], from: usize, byte: u8) -> Option<usize> {
    first(bytes, from, |part| part.simd_eq(u8x16::splat(byte)))
}

/// For a text that is mostly shorter than two vectors.
#[inline(always)]
pub(crate) fn find_either(bytes: &[u8], one: u8, other: u8) -> Option<usize> {
    let lanes = |part: u8x16| part.simd_eq(u8x16::splat(one)) | part.simd_eq(u8x16::splat(other));
    match (bytes.first_chunk::<16>(), bytes.last_chunk::<16>()) {
        _ if bytes.len() >= 32 => first(bytes, 0, lanes),
        (Some(low), Some(high)) => {
            let found = lanes((*low).into()).to_bitmask() | lanes((*high).into()).to_bitmask() << (bytes.len() - 16);
            (found != 0).then(|| found.trailing_zeros() as usize)
        }
        _ => bytes.iter().position(|byte| *byte == one || *byte == other),
    }
}

/// The lanes that end a JSON string's plain text: a quote, a backslash or a control character.
#[inline(always)]
pub(crate) fn string_stops(part: u8x16) -> u8x16 {
    // With this bit flipped, a quote comes right after the control characters.
    let flipped = part ^ u8x16::splat(2);
    flipped.min(u8x16::splat(b'"' ^ 2)).simd_eq(flipped) | part.simd_eq(u8x16::splat(b'\\'))
}

/// After the closing quote, if a JSON string with no escape is at `start`.
#[inline(always)]
pub(crate) fn end_of_plain_string(bytes: &[u8], start: usize) -> Option<usize> {
    if *bytes.get(start)? != b'"' {
        return None;
    }
    string_stop(bytes, start + 1).filter(|stop| bytes[*stop] == b'"').map(|quote| quote + 1)
}

/// The first of [`string_stops`] from `from` on.
#[inline(always)]
pub(crate) fn string_stop(bytes: &[u8], from: usize) -> Option<usize> {
    first(bytes, from, string_stops)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn they_agree_with_plain_loops_at_every_length_and_start() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let text: String =
                (0..random.usize(..100)).map(|_| if random.u8(..30) == 0 { '\0' } else { 'a' }).collect();
            let bytes = text.as_bytes();
            let from = random.usize(..=bytes.len());
            assert_eq!(find(bytes, from, 0), (from..bytes.len()).find(|at| bytes[*at] == 0));
            assert_eq!(find_either(bytes, 1, 0), text.find('\0'));
            let wanted = &text[..random.usize(..=bytes.len().min(40))];
            assert_eq!(Needle::new(wanted).is_at(bytes, from), text[from..].starts_with(wanted));
        }
    }
}
