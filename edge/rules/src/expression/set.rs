//! Sets that are sorted once and searched by bisection. A clone shares the items.

use std::cmp::Ordering;
use std::net::IpAddr;
use std::sync::Arc;

/// Sorted and disjoint, each with both of its ends.
#[derive(Clone, Debug)]
pub(crate) struct Ranges<T>(Arc<[(T, T)]>);

/// An IPv4 range takes 8 bytes, and an IPv6 range 32.
#[derive(Clone, Debug)]
pub(crate) struct Addresses {
    v4: Ranges<u32>,
    v6: Ranges<u128>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Texts {
    bytes: Arc<[u8]>,
    /// Where each starts and ends. The limits on files keep `bytes` far below 4 GiB.
    spans: Arc<[(u32, u32)]>,
}

impl<T: Copy + PartialOrd> Ranges<T> {
    pub(crate) fn new(mut ranges: Vec<(T, T)>) -> Self {
        ranges.sort_unstable_by(|a, b| a.partial_cmp(b).unwrap_or(Ordering::Equal));
        ranges.dedup_by(|next, kept| {
            let overlaps = next.0 <= kept.1;
            if overlaps && next.1 > kept.1 {
                kept.1 = next.1;
            }
            overlaps
        });
        Self(ranges.into())
    }

    pub(super) fn contains(&self, value: T) -> bool {
        self.0.get(self.0.partition_point(|(_, high)| *high < value)).is_some_and(|(low, _)| *low <= value)
    }
}

impl Addresses {
    /// Both ends of a range are of one family.
    pub(crate) fn new(ranges: Vec<(IpAddr, IpAddr)>) -> Self {
        let mut v4 = Vec::new();
        let mut v6 = Vec::new();
        for ends in ranges {
            match ends {
                (IpAddr::V4(low), IpAddr::V4(high)) => v4.push((low.to_bits(), high.to_bits())),
                (IpAddr::V6(low), IpAddr::V6(high)) => v6.push((low.to_bits(), high.to_bits())),
                _ => {}
            }
        }
        Self { v4: Ranges::new(v4), v6: Ranges::new(v6) }
    }

    pub(super) fn contains(&self, address: IpAddr) -> bool {
        match address {
            IpAddr::V4(address) => self.v4.contains(address.to_bits()),
            IpAddr::V6(address) => self.v6.contains(address.to_bits()),
        }
    }
}

impl Texts {
    pub(crate) fn new<T: AsRef<[u8]> + Ord>(mut texts: Vec<T>) -> Self {
        texts.sort_unstable();
        texts.dedup();
        let mut bytes = Vec::new();
        let add = |text: &T| {
            let start = bytes.len() as u32;
            bytes.extend_from_slice(text.as_ref());
            (start, bytes.len() as u32)
        };
        let spans = texts.iter().map(add).collect();
        Self { bytes: bytes.into(), spans }
    }

    pub(super) fn contains(&self, text: &[u8]) -> bool {
        self.spans.binary_search_by(|span| self.get(*span).cmp(text)).is_ok()
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &[u8]> {
        self.spans.iter().map(|span| self.get(*span))
    }

    fn get(&self, (start, end): (u32, u32)) -> &[u8] {
        &self.bytes[start as usize..end as usize]
    }
}
