//! The rows that only scorers read: pairings, addresses and networks.

use std::net::IpAddr;

use whorl_schemas::Ja4;

use crate::row::{Totals, numbers};

/// The most addresses that a snapshot holds, and the most networks.
pub const MAX_SOURCES: usize = 100_000;

pub(crate) const PAIRING_KEY_BYTES: usize = 24;
pub(crate) const PAIRING_BYTES: usize = PAIRING_KEY_BYTES + 4;
pub(crate) const SOURCE_KEY_BYTES: usize = 8;
pub(crate) const SOURCE_BYTES: usize = SOURCE_KEY_BYTES + 6 * 4;

/// A fingerprint, and the number of the browser that its agent claims to be.
pub type Pairing = (Ja4, u8);

/// A client's address or network.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Source(pub u64);

impl Source {
    /// In IPv6 a client has a whole /64. IPv4 is put where no IPv6 address is.
    #[inline]
    pub fn address(ip: IpAddr) -> Self {
        Self(match ip.to_canonical() {
            IpAddr::V4(ip) => 0xffff << 32 | u64::from(ip.to_bits()),
            IpAddr::V6(ip) => (ip.to_bits() >> 64) as u64,
        })
    }

    /// The /24 or /48.
    #[inline]
    pub fn network(self) -> Self {
        Self(self.0 & if self.0 >> 32 == 0xffff { !0xff } else { !0xffff })
    }
}

/// What an address or a network did in the last hour.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SourceStats {
    /// The sum of the weights, up to `u32::MAX`.
    pub reqs: u32,
    /// Distinct JA4s.
    pub fingerprints: u32,
    /// Distinct paths; 0 if none is known.
    pub paths: u32,
    /// As the signal of that name.
    pub cache_ratio: Option<f64>,
    /// As the signal of that name.
    pub post_ratio: Option<f64>,
    /// As the signal of that name.
    pub error_ratio: Option<f64>,
}

pub(crate) fn pairing_key((ja4, family): Pairing) -> [u8; PAIRING_KEY_BYTES] {
    let mut key = [0; PAIRING_KEY_BYTES];
    key[..20].copy_from_slice(&ja4.to_key());
    key[20] = family;
    key
}

/// The first distinct count is of networks.
pub(crate) fn encode_pairing(pairing: Pairing, totals: &Totals) -> [u8; PAIRING_BYTES] {
    let mut row = [0; PAIRING_BYTES];
    row[..PAIRING_KEY_BYTES].copy_from_slice(&pairing_key(pairing));
    row[PAIRING_KEY_BYTES..].copy_from_slice(&totals.distinct[0].to_le_bytes());
    row
}

pub(crate) fn networks_of(row: &[u8; PAIRING_BYTES]) -> u32 {
    numbers::<1>(&row[PAIRING_KEY_BYTES..])[0]
}

/// The first distinct count is of fingerprints.
pub(crate) fn encode_source(source: Source, totals: &Totals) -> [u8; SOURCE_BYTES] {
    let Totals { reqs, distinct: [fingerprints, _, paths], ratios: [_, _, cache, _, post, error], .. } = *totals;
    let values = [reqs.try_into().unwrap_or(u32::MAX), fingerprints, paths, cache, post, error];
    let mut row = [0; SOURCE_BYTES];
    row[..SOURCE_KEY_BYTES].copy_from_slice(&source.0.to_le_bytes());
    row[SOURCE_KEY_BYTES..].copy_from_slice(values.map(u32::to_le_bytes).as_flattened());
    row
}

pub(crate) fn stats_of(row: &[u8; SOURCE_BYTES]) -> SourceStats {
    let [reqs, fingerprints, paths, ratios @ ..] = numbers::<6>(&row[SOURCE_KEY_BYTES..]);
    let [cache_ratio, post_ratio, error_ratio] = ratios.map(Totals::unpack_ratio);
    SourceStats { reqs, fingerprints, paths, cache_ratio, post_ratio, error_ratio }
}
