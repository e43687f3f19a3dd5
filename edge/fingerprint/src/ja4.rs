//! JA4, by FoxIO.

use std::fmt;

use arrayvec::ArrayVec;
use sha2::{Digest, Sha256};
use whorl_schemas::Ja4;

use crate::hello::{ALPN, SERVER_NAME, Transport};
use crate::{ClientHello, MAX_HELLO_BYTES};

const HEX: &[u8; 16] = b"0123456789abcdef";
/// Room for the lists of nearly every client.
const FEW_CODES: usize = 128;
const MAX_CODES: usize = MAX_HELLO_BYTES / 2;

impl<'a> ClientHello<'a> {
    /// Its JA4. This allocates nothing.
    pub fn ja4(&self) -> Ja4 {
        self.sorted_ja4::<FEW_CODES>().or_else(|| self.long_ja4()).expect("a hello has room for no more codes")
    }

    #[cold]
    #[inline(never)]
    fn long_ja4(&self) -> Option<Ja4> {
        self.sorted_ja4::<MAX_CODES>()
    }

    /// `None` if a list has more than `ROOM` codes.
    #[inline]
    fn sorted_ja4<const ROOM: usize>(&self) -> Option<Ja4> {
        let mut ciphers = ArrayVec::<u16, ROOM>::new();
        let mut extensions = ArrayVec::<u16, ROOM>::new();
        self.ciphers().try_for_each(|code| ciphers.try_push(code)).ok()?;
        self.extensions().try_for_each(|code| extensions.try_push(code)).ok()?;
        sort(&mut ciphers);
        sort(&mut extensions);
        let prefix = self.prefix(ciphers.len(), extensions.len(), extensions.first() == Some(&SERVER_NAME));
        let hashed = extensions.iter().copied().filter(is_hashed);
        Some(join(prefix, hash(ciphers.iter().copied(), [].into_iter()), hash(hashed, self.algorithms())))
    }

    /// `JA4_r`: the sorted lists in place of their hashes.
    pub fn ja4_raw(&self) -> impl fmt::Display + use<'a> {
        self.raw(true)
    }

    /// `JA4_o`: the lists hashed in the hello's own order, SNI and ALPN included. Chromium shuffles that order, so
    /// this is no key for signals.
    pub fn ja4_original(&self) -> impl fmt::Display + use<> {
        join(self.counted_prefix(), hash(self.ciphers(), [].into_iter()), hash(self.extensions(), self.algorithms()))
    }

    /// `JA4_ro`: the lists in the hello's own order.
    pub fn ja4_raw_original(&self) -> impl fmt::Display + use<'a> {
        self.raw(false)
    }

    fn raw(&self, is_sorted: bool) -> impl fmt::Display + use<'a> {
        let hello = *self;
        fmt::from_fn(move |f| {
            let mut lists: [Vec<u16>; 3] =
                [hello.ciphers().collect(), hello.extensions().collect(), hello.algorithms().collect()];
            if is_sorted {
                lists[1].retain(is_hashed);
                lists[..2].iter_mut().for_each(|list| list.sort_unstable());
            }
            f.write_str(str::from_utf8(&hello.counted_prefix()).unwrap_or_default())?;
            for list in &lists[..if lists[2].is_empty() { 2 } else { 3 }] {
                write!(f, "_{}", list.iter().map(|code| format!("{code:04x}")).collect::<Vec<_>>().join(","))?;
            }
            Ok(())
        })
    }

    fn counted_prefix(&self) -> [u8; 10] {
        self.prefix(self.ciphers().count(), self.extensions().count(), self.extension(SERVER_NAME).is_some())
    }

    #[inline]
    fn prefix(&self, ciphers: usize, extensions: usize, has_sni: bool) -> [u8; 10] {
        let (transport, offered) = match self.transport {
            Transport::Tcp => (b't', self.versions().max()),
            Transport::Quic { .. } => (b'q', self.versions().max()),
            // DTLS counts down from 0xfeff.
            Transport::Dtls => {
                (b'd', self.versions().max_by_key(|code| if code >> 8 == 0xfe { !code | 0xff00 } else { *code }))
            }
        };
        let [major, minor] = *match offered.unwrap_or(self.own_version) {
            0x0304 => b"13",
            0x0303 => b"12",
            0x0302 => b"11",
            0x0301 => b"10",
            0x0300 => b"s3",
            0x0002 => b"s2",
            0xfeff => b"d1",
            0xfefd => b"d2",
            0xfefc => b"d3",
            _ => b"00",
        };
        let [first, last] = match self.alpn().next().and_then(|name| name.first().zip(name.last())) {
            None => *b"00",
            Some((first, last)) if first.is_ascii_alphanumeric() && last.is_ascii_alphanumeric() => [*first, *last],
            Some((first, last)) => [first >> 4, last & 15].map(|digit| HEX[usize::from(digit)]),
        };
        let [[c0, c1], [e0, e1]] =
            [ciphers, extensions].map(|count| count.min(99) as u8).map(|it| [b'0' + it / 10, b'0' + it % 10]);
        [transport, major, minor, if has_sni { b'd' } else { b'i' }, c0, c1, e0, e1, first, last]
    }
}

fn is_hashed(extension: &u16) -> bool {
    ![SERVER_NAME, ALPN].contains(extension)
}

#[inline]
fn join(prefix: [u8; 10], ciphers: [u8; 6], extensions: [u8; 6]) -> Ja4 {
    let mut packed = [0; 22];
    packed[..10].copy_from_slice(&prefix);
    packed[10..16].copy_from_slice(&ciphers);
    packed[16..].copy_from_slice(&extensions);
    Ja4::from_packed(packed).expect("the prefix is made of the characters that a JA4 allows")
}

/// Chromium shuffles its extensions, so a sort that compares would mispredict half of its branches. Counting the
/// smaller codes has none, and is a few vector instructions for each.
#[inline]
fn sort(codes: &mut [u16]) {
    const LANES: usize = 32;
    if codes.len() > LANES {
        return codes.sort_unstable();
    }
    let mut keys = [i16::MAX; LANES];
    keys.iter_mut().zip(&*codes).for_each(|(key, code)| *key = (code ^ 0x8000).cast_signed());
    let mut taken = 0u32;
    for key in &keys[..codes.len()] {
        let smaller = keys.iter().fold(0u16, |count, other| count + u16::from(other < key));
        // Equal codes take the places that follow.
        let place = u32::from(smaller) + (taken >> smaller).trailing_ones();
        taken |= 1 << place;
        codes[place as usize] = key.cast_unsigned() ^ 0x8000;
    }
}

/// The start of SHA-256 over `list` and, after `_`, over `tail`. An empty list gives zeros.
#[inline]
fn hash(list: impl Iterator<Item = u16>, tail: impl Iterator<Item = u16>) -> [u8; 6] {
    let mut text = Text { hasher: Sha256::new(), buffer: [0; _], length: 0, start: 1 };
    list.for_each(|code| text.push(b',', code));
    if text.length == 0 {
        return [0; 6];
    }
    let mut separator = b'_';
    tail.for_each(|code| text.push(std::mem::replace(&mut separator, b','), code));
    text.flush();
    let digest = text.hasher.finalize();
    std::array::from_fn(|index| digest[index])
}

/// Hands the hasher whole lists, which is much quicker than five bytes at a time.
struct Text {
    hasher: Sha256,
    buffer: [u8; 256],
    length: usize,
    /// Leaves out the separator before the first code.
    start: usize,
}

impl Text {
    #[inline]
    fn push(&mut self, separator: u8, code: u16) {
        if self.length + 8 > self.buffer.len() {
            self.flush();
        }
        // Each digit is spread to a byte of its own, and all four are turned into characters at once.
        let code = u32::from(code);
        let pairs = (code << 8 | code) & 0x00ff_00ff;
        let digits = (pairs << 4 | pairs) & 0x0f0f_0f0f;
        let characters = digits + 0x3030_3030 + 39 * ((digits + 0x0606_0606) >> 4 & 0x0101_0101);
        let word = u64::from(separator) | u64::from(characters.swap_bytes()) << 8;
        self.buffer[self.length..self.length + 8].copy_from_slice(&word.to_le_bytes());
        self.length += 5;
    }

    #[inline]
    fn flush(&mut self) {
        self.hasher.update(&self.buffer[self.start..self.length]);
        self.start = 0;
        self.length = 0;
    }
}
