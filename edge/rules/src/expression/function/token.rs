//! Links that are signed and expire: `is_timed_hmac_valid_v0`.

use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

use super::coding::{Base64, Percent};

const TIME_DIGITS: usize = 10;
/// 32 bytes in Base64.
const MIN_MAC_BYTES: usize = 43;

#[derive(Debug)]
pub(super) struct TimedHmac {
    keyed: Hmac<Sha256>,
    lifetime_seconds: i32,
    separator_bytes: usize,
}

impl TimedHmac {
    /// None if the key is empty.
    pub(super) fn new(key: &[u8], lifetime_seconds: i32, separator_bytes: usize) -> Option<Self> {
        let keyed = Hmac::new_from_slice(key).ok().filter(|_| !key.is_empty())?;
        Some(Self { keyed, lifetime_seconds, separator_bytes })
    }

    pub(super) fn accepts(&self, token: &[u8], now_seconds: f64) -> bool {
        self.signed_at(token).is_some_and(|signed| now_seconds <= signed + f64::from(self.lifetime_seconds))
    }

    /// A token is a message, a separator, a time, `-`, and the MAC of the message and the time.
    fn signed_at(&self, token: &[u8]) -> Option<f64> {
        let is_time =
            |window: &[u8]| window[TIME_DIGITS] == b'-' && window[..TIME_DIGITS].iter().all(u8::is_ascii_digit);
        let start = token[..token.len().checked_sub(MIN_MAC_BYTES)?].windows(TIME_DIGITS + 1).rposition(is_time)?;
        let message = &token[..start.checked_sub(self.separator_bytes)?];
        let time = &token[start..start + TIME_DIGITS];
        let mac = Base64::decode(&Percent::ONLY.decode(&token[start + TIME_DIGITS + 1..]))?;
        self.keyed.clone().chain_update(message).chain_update(time).verify_slice(&mac).ok()?;
        str::from_utf8(time).ok()?.parse().ok()
    }
}
