//! Client addresses, as logs spell them.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use whorl_networks::parse_address;

/// A part of a line that has been parsed to find where it ends, and need not be parsed again.
#[derive(Clone, Copy)]
pub(crate) struct Address<'a>(pub(crate) &'a str, pub(crate) IpAddr);

impl Address<'_> {
    #[inline(always)]
    pub(crate) fn of(self, text: &str) -> Option<IpAddr> {
        std::ptr::eq(self.0, text).then_some(self.1)
    }
}

/// An address in any spelling: IPv4-mapped, in brackets, with a port or with a zone.
#[inline]
pub(crate) fn parse_ip(text: &str) -> Option<IpAddr> {
    usual_ip(text).or_else(|| parse_address(text))
}

/// An address with nothing around it.
#[inline]
pub(crate) fn usual_ip(text: &str) -> Option<IpAddr> {
    let mut padded = [0; 48];
    padded.get_mut(..text.len())?.copy_from_slice(text.as_bytes());
    plain_ip(&padded).filter(|(_, length)| *length == text.len()).map(|(ip, _)| ip)
}

/// Whether `text` lists several hops, as `X-Forwarded-For` does. A client may have written any but the last.
pub(crate) fn is_chain(text: &str) -> bool {
    text.rsplit_once(',').is_some_and(|(_, last)| parse_ip(last).is_some())
}

/// The address that `text` starts with, and its length, if it is spelled as usual and a few more bytes follow. The
/// standard parser took a tenth of all the time spent on an event.
#[inline(always)]
pub(crate) fn plain_ip(text: &[u8]) -> Option<(IpAddr, usize)> {
    let (ip, rest) = match plain_v4(text) {
        Some((ip, rest)) => (IpAddr::V4(ip), rest),
        None => plain_v6(text).map(|(ip, rest)| (ip.to_canonical(), rest))?,
    };
    Some((ip, text.len() - rest.len()))
}

/// No branch depends on an octet's length.
#[inline(always)]
fn plain_v4(mut rest: &[u8]) -> Option<(Ipv4Addr, &[u8])> {
    let mut bits = 0;
    for index in 0..4 {
        if index > 0 {
            rest = rest.strip_prefix(b".")?;
        }
        let four = u32::from_le_bytes(*rest.first_chunk()?) ^ 0x3030_3030;
        let digits = ((four | four.wrapping_add(0x0606_0606)) & 0xf0f0_f0f0).trailing_zeros() / 8;
        // A leading zero may mean octal, and is left to be refused.
        if !(1..=3).contains(&digits) | (digits > 1) & (four as u8 == 0) {
            return None;
        }
        let [_, hundreds, tens, ones] = (four << (32 - 8 * digits)).to_le_bytes().map(u32::from);
        bits = bits << 8 | u32::from(u8::try_from(100 * hundreds + 10 * tens + ones).ok()?);
        rest = &rest[digits as usize..];
    }
    Some((Ipv4Addr::from_bits(bits), rest))
}

/// For each byte, its value as a hex digit or else bit 16.
const HEX: [u32; 256] = {
    let mut table = [1 << 16; 256];
    let mut byte = 0;
    while byte < 128 {
        if let Some(digit) = (byte as u8 as char).to_digit(16) {
            table[byte] = digit;
        }
        byte += 1;
    }
    table
};

/// Groups of hex digits, with at most one `::` between two of them. No branch depends on a group's length.
#[inline(always)]
fn plain_v6(mut rest: &[u8]) -> Option<(Ipv6Addr, &[u8])> {
    // The groups before the gap, in their places, and those since.
    let mut head = None;
    let mut tail = 0u128;
    let mut groups = 0;
    loop {
        let four = rest.first_chunk::<4>()?.iter().fold(0, |all, byte| all << 4 | HEX[usize::from(*byte)]);
        let digits = Some((four & !0xffff | 1 << 12).leading_zeros() / 4).filter(|digits| *digits > 0 && groups < 8)?;
        tail = tail << 16 | u128::from((four & 0xffff) >> (16 - 4 * digits));
        groups += 1;
        rest = match &rest[digits as usize..] {
            [b':', b':', rest @ ..] if head.is_none() => {
                head = Some(std::mem::take(&mut tail) << (128 - 16 * groups));
                rest
            }
            [b':', rest @ ..] => rest,
            rest => return (head.is_some() == (groups < 8)).then(|| ((head.unwrap_or(0) | tail).into(), rest)),
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fast_paths_agree_with_the_standard_parser() {
        let clean = ["192.0.2.255", "10.20.0.1", "2001:DB8::a:1", "2001:db8:1:2:3:4:5:ffff", "1:2:3:4:5:6::8"];
        assert!(
            clean.iter().all(|text| plain_ip(format!("{text:48}").as_bytes()).is_some_and(|it| it.1 == text.len()))
        );
        let mut random = fastrand::Rng::with_seed(1);
        for round in 0..100_000 {
            let mut text = clean[round % clean.len()].to_owned();
            for _ in 0..random.usize(..4) {
                let at = random.usize(..text.len());
                text.replace_range(
                    at..at + random.usize(..2),
                    ["", "0", "6", ".", ":", "::", "f", "g"][random.usize(..8)],
                );
            }
            assert_eq!(parse_ip(&text), parse_address(&text), "{text}");
        }
    }
}
