//! Gets the paths past `h2` that it would refuse and nginx takes, such as `/q?f={"a":1}`. No I/O.
//!
//! Such a path is swapped for a stand-in before `h2` reads the frame, and swapped back afterwards. The stand-in has the
//! path's length, so both sides' HPACK tables stay in step, and a client can name the path again by its index.

use std::collections::VecDeque;
use std::ops::Range;

use httlib_huffman::DecoderSpeed;
use hyper::http::uri::PathAndQuery;

/// Far more than an HPACK table's 4 KB, so no stand-in is forgotten while a client can still name it.
const MAX_BYTES: usize = 64 << 10;
/// What HPACK adds to the length of a path.
const ENTRY_BYTES: usize = 37;
/// No real path starts with it.
const MARK: u8 = b'?';
const DIGITS: &[u8; 62] = b"0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
/// The static table's entries with the name `:path`.
const PATH_INDEXES: [usize; 2] = [4, 5];

#[derive(Default)]
pub(super) struct StandIns {
    /// Each stand-in with its path, from the oldest.
    entries: VecDeque<(Vec<u8>, Vec<u8>)>,
    bytes: usize,
}

impl StandIns {
    /// If the start of a header block has such a path: where its literal is, and the literal to put there.
    pub(super) fn replacement_in(&mut self, block: &[u8]) -> Option<(Range<usize>, Vec<u8>)> {
        let (literal, path) = refused_path(block)?;
        let stand_in = self.stand_in_for(path)?;
        Some((literal, [encode_length(stand_in.len()), stand_in].concat()))
    }

    /// What the client sent, for what `h2` hands over.
    pub(super) fn restore<'a>(&'a self, path: &'a [u8]) -> &'a [u8] {
        // `http` shows a path that starts with the mark with or without a slash before it.
        let bare = path.strip_prefix(b"/").unwrap_or(path);
        self.entries.iter().rev().find(|(stand_in, _)| stand_in == bare).map_or(path, |(_, sent)| sent)
    }

    fn stand_in_for(&mut self, path: Vec<u8>) -> Option<Vec<u8>> {
        let earlier = self.entries.iter().find(|(_, sent)| *sent == path).map(|(stand_in, _)| stand_in.clone());
        let is_free = |candidate: &Vec<u8>| self.entries.iter().all(|(stand_in, _)| stand_in != candidate);
        let random =
            || (0..path.len()).map(|at| if at == 0 { MARK } else { DIGITS[fastrand::usize(..DIGITS.len())] }).collect();
        let stand_in = earlier.or_else(|| std::iter::repeat_with(random).take(8).find(is_free))?;
        self.bytes += path.len() + ENTRY_BYTES;
        self.entries.push_back((stand_in.clone(), path));
        while self.bytes > MAX_BYTES {
            self.bytes -= self.entries.pop_front()?.1.len() + ENTRY_BYTES;
        }
        Some(stand_in)
    }
}

/// Walks the fields up to the path (RFC 7541, section 6).
fn refused_path(block: &[u8]) -> Option<(Range<usize>, Vec<u8>)> {
    /// The pseudo-headers come first, after at most two changes of the table's size.
    const MAX_FIELDS: usize = 6;
    let mut at = 0;
    for _ in 0..MAX_FIELDS {
        let (prefix_bits, has_literal) = match *block.get(at)? {
            0x80.. => (7, false),
            0x40.. => (6, true),
            0x20.. => (5, false),
            _ => (4, true),
        };
        let index = integer(block, &mut at, prefix_bits)?;
        if !has_literal {
            continue;
        }
        let is_path = PATH_INDEXES.contains(&index) || index == 0 && string(block, &mut at)? == b":path";
        let start = at;
        if is_path {
            let path = string(block, &mut at)?;
            let is_refused = path.starts_with(b"/") && !is_plain(&path) && PathAndQuery::try_from(&path[..]).is_err();
            return is_refused.then_some((start..at, path));
        }
        let length = integer(block, &mut at, 7)?;
        at += length;
    }
    None
}

fn is_plain(path: &[u8]) -> bool {
    path.iter().all(|byte| matches!(byte, b'#'..=b';' | b'=' | b'?'..=b'_' | b'a'..=b'~'))
}

fn integer(block: &[u8], at: &mut usize, prefix_bits: u32) -> Option<usize> {
    let mut next = || block.get(*at).map(|byte| usize::from(*byte)).inspect(|_| *at += 1);
    let all_set = (1 << prefix_bits) - 1;
    let mut value = next()? & all_set;
    if value < all_set {
        return Some(value);
    }
    for shift in [0, 7, 14] {
        let byte = next()?;
        value += (byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(value);
        }
    }
    None
}

fn string(block: &[u8], at: &mut usize) -> Option<Vec<u8>> {
    let is_huffman = *block.get(*at)? >= 0x80;
    let length = integer(block, at, 7)?;
    let bytes = block.get(*at..*at + length)?;
    *at += length;
    if !is_huffman {
        return Some(bytes.to_vec());
    }
    let mut decoded = Vec::with_capacity(2 * length);
    httlib_huffman::decode(bytes, &mut decoded, DecoderSpeed::FourBits).ok().map(|()| decoded)
}

fn encode_length(length: usize) -> Vec<u8> {
    let Some(mut rest) = length.checked_sub(0x7f) else { return vec![length as u8] };
    let mut bytes = vec![0x7f];
    while rest >= 0x80 {
        bytes.push(rest as u8 | 0x80);
        rest >>= 7;
    }
    bytes.push(rest as u8);
    bytes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refused_path_gets_a_stand_in_of_its_length_that_leads_back_to_it() {
        let mut stand_ins = StandIns::default();
        let long = [b"/?\xe9", &[b'a'; 300][..]].concat();
        for path in [&b"/<"[..], b"/q?f={\"a\":1}", &long] {
            let block = [&[0x82, 0x41, 1, b'a', 0x44][..], &encode_length(path.len()), path, &[0x87]].concat();
            let (literal, replacement) = stand_ins.replacement_in(&block).unwrap();
            assert_eq!((literal, replacement.len()), (5..block.len() - 1, block.len() - 6));
            let stand_in = PathAndQuery::try_from(string(&replacement, &mut 0).unwrap()).unwrap();
            assert_eq!(stand_ins.restore(stand_in.as_str().as_bytes()), path);
        }
        assert_eq!(stand_ins.replacement_in(b"\x82\x04\x04/a?b"), None);
    }

    #[test]
    fn random_blocks_stay_within_the_bounds() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut stand_ins = StandIns::default();
        for _ in 0..100_000 {
            let mut block: Vec<u8> = (0..random.usize(3..40)).map(|_| random.u8(..)).collect();
            if random.bool() {
                block[..3].copy_from_slice(&[4, random.u8(..40), b'/']);
            }
            assert!(stand_ins.replacement_in(&block).is_none_or(|(literal, _)| literal.end <= block.len()));
        }
        assert!((1..=MAX_BYTES).contains(&stand_ins.bytes));
    }
}
