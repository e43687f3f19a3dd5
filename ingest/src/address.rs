//! Client addresses, as logs spell them.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

/// An address in any spelling: IPv4-mapped, in brackets, with a port or with a zone.
#[inline]
pub(crate) fn parse_ip(text: &str) -> Option<IpAddr> {
    // The standard parser took a tenth of all the time spent on an event.
    let usual = || plain_v4(text.as_bytes()).map(IpAddr::V4).or_else(|| plain_v6(text.as_bytes()).map(IpAddr::V6));
    usual().or_else(|| any_spelling(text)).map(|ip| ip.to_canonical())
}

#[cold]
fn any_spelling(text: &str) -> Option<IpAddr> {
    let text = text.trim_ascii();
    let with_port = || text.parse::<SocketAddr>().map(|socket| socket.ip());
    let bare = || text.trim_start_matches('[').split(['%', ']']).next().unwrap_or(text).parse();
    text.parse().or_else(|_| with_port()).or_else(|_| bare()).ok()
}

#[inline]
fn plain_v4(mut text: &[u8]) -> Option<Ipv4Addr> {
    let digit = |byte: &u8| u32::from(byte - b'0');
    let mut bits = 0;
    for index in 0..4 {
        if index > 0 {
            text = text.strip_prefix(b".")?;
        }
        // A leading zero may mean octal, and is left to be refused.
        let (octet, rest) = match text {
            [a @ b'1'..=b'9', b @ b'0'..=b'9', c @ b'0'..=b'9', rest @ ..] => {
                (100 * digit(a) + 10 * digit(b) + digit(c), rest)
            }
            [a @ b'1'..=b'9', b @ b'0'..=b'9', rest @ ..] => (10 * digit(a) + digit(b), rest),
            [a @ b'0'..=b'9', rest @ ..] => (digit(a), rest),
            _ => return None,
        };
        (bits, text) = (bits << 8 | u32::from(u8::try_from(octet).ok()?), rest);
    }
    text.is_empty().then(|| Ipv4Addr::from_bits(bits))
}

/// Groups of hex digits, with at most one `::` between two of them.
#[inline]
fn plain_v6(text: &[u8]) -> Option<Ipv6Addr> {
    let (mut groups, mut count, mut gap) = ([0; 8], 0, None);
    let (mut value, mut digits) = (0, 0);
    for byte in text {
        match char::from(*byte).to_digit(16) {
            Some(digit) if digits < 4 => (value, digits) = (value << 4 | digit as u16, digits + 1),
            None if *byte == b':' && digits > 0 => {
                *groups.get_mut(count)? = value;
                (count, value, digits) = (count + 1, 0, 0);
            }
            None if *byte == b':' && count > 0 && gap.is_none() => gap = Some(count),
            _ => return None,
        }
    }
    *groups.get_mut(count)? = value;
    match gap {
        None if digits > 0 && count == 7 => {}
        Some(gap) if digits > 0 && count < 7 => {
            (gap..=count).rev().for_each(|index| groups.swap(index, index + 7 - count))
        }
        _ => return None,
    }
    Some(groups.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fast_paths_agree_with_the_standard_parser() {
        let clean = ["192.0.2.255", "10.20.0.1", "2001:DB8::a:1", "2001:db8:1:2:3:4:5:ffff", "1:2:3:4:5:6::8"];
        assert!(clean.iter().all(|text| plain_v4(text.as_bytes()).is_some() || plain_v6(text.as_bytes()).is_some()));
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
            assert_eq!(parse_ip(&text), any_spelling(&text).map(|ip| ip.to_canonical()), "{text}");
        }
    }
}
