//! Fingerprints: named ones for common clients, and as many made-up ones as are needed.
//!
//! The named ones are modelled on real clients, but some are invented. They are no reference for identifying traffic.

use crate::parts::random::{Draw, derive, stream};

/// The fingerprint of Chrome's full handshake. Edge and the demo's credential stuffer have it too.
pub const CHROME_JA4: &str = "t13d1516h2_8daaf6152771_e5627efa2ab1";

/// The fingerprint of the HTTP library behind the demo's scraper. Nothing else in the demo has it.
pub const SCRAPER_JA4: &str = "t13d5911h1_a33745022dd6_1f22a2ca17c4";

/// The fingerprints of one browser engine. All but `quic`, which offers only TLS 1.3 ciphers, share a cipher hash.
pub struct Handshakes {
    pub full: &'static str,
    pub resumed: &'static str,
    pub websocket: &'static str,
    pub quic: &'static str,
}

pub const CHROMIUM: Handshakes = Handshakes {
    full: CHROME_JA4,
    resumed: "t13d1516h2_8daaf6152771_9b887d9acb53",
    websocket: "t13d1516h1_8daaf6152771_e5627efa2ab1",
    quic: "q13d0310h3_55b375c5d22e_cd85d2d88918",
};

pub const GECKO: Handshakes = Handshakes {
    full: "t13d1715h2_5b57614c22b0_3d5424432f57",
    resumed: "t13d1715h2_5b57614c22b0_7121afd63204",
    websocket: "t13d1715h1_5b57614c22b0_3d5424432f57",
    quic: "q13d0314h3_55b375c5d22e_2d2a40a25571",
};

pub const WEBKIT: Handshakes = Handshakes {
    full: "t13d2014h2_a09f3c656075_14788d8d241b",
    resumed: "t13d2015h2_a09f3c656075_6b1c0e52d7a9",
    websocket: "t13d2014h1_a09f3c656075_14788d8d241b",
    quic: "q13d0311h3_55b375c5d22e_f2a83afc8a44",
};

const HASH_DIGITS: u32 = 12;
const HASH_MASK: u64 = (1 << (4 * HASH_DIGITS)) - 1;

/// Clients differ far more in their extensions than in their ciphers.
const CIPHER_LISTS: u32 = 2_000;

/// Made-up fingerprint number `index`. For one seed, indexes below 2⁴⁸ all give different fingerprints.
pub fn made_up(seed: u64, index: u64) -> String {
    let mut rng = stream(seed, index);
    let mut ciphers = stream(!seed, rng.skewed(CIPHER_LISTS).into());
    let start = rng.weighted(&[(66, "t13d"), (20, "t12d"), (5, "q13d"), (4, "t13i"), (4, "t12i"), (1, "t10d")]);
    let alpn = if start.starts_with('q') { "h3" } else { rng.weighted(&[(5, "h2"), (3, "h1"), (2, "00")]) };

    let mut ja4 = String::with_capacity(CHROME_JA4.len());
    ja4.push_str(start);
    for count in [ciphers.u8(3..60), rng.u8(5..20)] {
        ja4.push(char::from(b'0' + count / 10));
        ja4.push(char::from(b'0' + count % 10));
    }
    ja4.push_str(alpn);
    push_hash(&mut ja4, ciphers.u64(..));
    push_hash(&mut ja4, permute(index ^ derive(seed, u64::MAX)));
    ja4
}

/// The HTTP version that follows from a fingerprint's ALPN.
pub fn protocol(ja4: &str) -> &'static str {
    match &ja4[8..10] {
        "h3" => "HTTP/3.0",
        "h2" => "HTTP/2.0",
        _ => "HTTP/1.1",
    }
}

/// Shuffles the 48-bit numbers. Each step can be undone, so no two of them collide.
fn permute(value: u64) -> u64 {
    [0x9e37_79b9_7f4b, 0xbf58_476d_1ce5, 0x94d0_49bb_1331].into_iter().fold(value, |value, odd| {
        let value = value.wrapping_mul(odd) & HASH_MASK;
        value ^ (value >> 24)
    })
}

fn push_hash(ja4: &mut String, hash: u64) {
    ja4.push('_');
    for digit in (0..HASH_DIGITS).rev() {
        ja4.push(char::from(b"0123456789abcdef"[(hash >> (4 * digit)) as usize & 0xf]));
    }
}

pub fn is_canonical(ja4: &str) -> bool {
    let [head, ciphers, extensions] = ja4.split('_').collect::<Vec<_>>()[..] else { return false };
    let is_hash = |part: &str| part.len() == 12 && part.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
    head.len() == 10
        && ["t", "q", "d"].contains(&&head[..1])
        && ["13", "12", "11", "10", "s3", "s2", "d1", "d2", "d3", "00"].contains(&&head[1..3])
        && ["d", "i"].contains(&&head[3..4])
        && head[4..8].bytes().all(|byte| byte.is_ascii_digit())
        && head[8..].bytes().all(|byte| byte.is_ascii_digit() || byte.is_ascii_lowercase())
        && is_hash(ciphers)
        && is_hash(extensions)
}
