//! The sections that only scorers read: pairings, addresses and networks.
//!
//! Each is an array of fixed-size rows, sorted by the bytes that they start with. That needs no index, and no check
//! when a file is opened.

use std::cmp::Reverse;
use std::net::IpAddr;

use rkyv::util::AlignedVec;
use serde::{Deserialize, Serialize};
use whorl_schemas::Ja4;

use crate::row::Totals;

pub(crate) const NAMES: [&str; 3] = ["pairings", "addresses", "networks"];
pub(crate) const VERSION: u32 = 1;
/// The most addresses that a snapshot holds, and the most networks.
pub const MAX_SOURCES: usize = 100_000;

const PAIRING_BYTES: usize = 23 + 4;
const SOURCE_BYTES: usize = 8 + 6 * 4;

/// A fingerprint, and the number of the browser that its agent claims to be.
pub type Pairing = (Ja4, u8);

/// A client's address or network.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Source(pub u64);

impl Source {
    /// In IPv6 a client has a whole /64. IPv4 is put where no IPv6 address is.
    pub fn address(ip: IpAddr) -> Self {
        Self(match ip.to_canonical() {
            IpAddr::V4(ip) => 0xffff << 32 | u64::from(ip.to_bits()),
            IpAddr::V6(ip) => (ip.to_bits() >> 64) as u64,
        })
    }

    /// The /24 or /48.
    pub fn network(ip: IpAddr) -> Self {
        Self(Self::address(ip).0 & if ip.to_canonical().is_ipv4() { !0xff } else { !0xffff })
    }
}

/// What an address or a network did in the last hour.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Conduct {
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

/// All keys of the three dimensions, in any order.
#[derive(Clone, Copy, Debug, Default)]
pub struct ContextRows<'a> {
    /// The first distinct count is of networks.
    pub pairings: &'a [(Pairing, Totals)],
    /// The first distinct count is of fingerprints.
    pub addresses: &'a [(Source, Totals)],
    /// As `addresses`.
    pub networks: &'a [(Source, Totals)],
}

/// A pairing from one network shows nothing, and most are such.
pub(crate) fn write_pairings(rows: &[(Pairing, Totals)], file: &mut AlignedVec) {
    let shared = rows.iter().filter(|(_, totals)| totals.distinct[0] > 1);
    let mut rows: Vec<_> = shared.map(|(pairing, totals)| (*pairing, totals.distinct[0])).collect();
    rows.sort_unstable();
    for (pairing, networks) in rows {
        file.extend_from_slice(&pairing_key(pairing));
        file.extend_from_slice(&networks.to_le_bytes());
    }
}

pub(crate) fn write_sources(rows: &[(Source, Totals)], file: &mut AlignedVec) {
    let mut order: Vec<_> = rows.iter().zip(0u32..).map(|((key, it), index)| (Reverse(it.reqs), *key, index)).collect();
    if order.len() > MAX_SOURCES {
        order.select_nth_unstable(MAX_SOURCES);
        order.truncate(MAX_SOURCES);
    }
    order.sort_unstable_by_key(|(_, source, _)| *source);
    for (_, source, index) in order {
        let Totals { reqs, distinct: [fingerprints, _, paths], ratios: [_, _, cache, _, post, error], .. } =
            rows[index as usize].1;
        let values = [reqs.try_into().unwrap_or(u32::MAX), fingerprints, paths, cache, post, error];
        file.extend_from_slice(&source.0.to_be_bytes());
        file.extend_from_slice(values.map(u32::to_le_bytes).as_flattened());
    }
}

fn pairing_key((ja4, family): Pairing) -> [u8; 23] {
    let mut key = [family; 23];
    key[..22].copy_from_slice(&ja4.to_packed());
    key
}

pub(crate) fn networks_of(section: &[u8], pairing: Pairing) -> Option<u32> {
    let (rows, key) = (section.as_chunks::<PAIRING_BYTES>().0, pairing_key(pairing));
    let row = &rows[rows.binary_search_by(|row| row[..key.len()].cmp(&key)).ok()?];
    row.last_chunk().copied().map(u32::from_le_bytes)
}

pub(crate) fn conduct_of(section: &[u8], source: Source) -> Option<Conduct> {
    let rows = section.as_chunks::<SOURCE_BYTES>().0;
    let key = |row: &[u8; SOURCE_BYTES]| row.first_chunk().map_or(0, |key| u64::from_be_bytes(*key));
    let values = rows[rows.binary_search_by_key(&source.0, key).ok()?][8..].as_chunks().0;
    let [reqs, fingerprints, paths, ratios @ ..]: [u32; 6] =
        std::array::from_fn(|index| u32::from_le_bytes(values[index]));
    let [cache_ratio, post_ratio, error_ratio] = ratios.map(Totals::unpack_ratio);
    Some(Conduct { reqs, fingerprints, paths, cache_ratio, post_ratio, error_ratio })
}
