use std::hash::Hash;

use whorl_schemas::Ja4;
use whorl_snapshot::internal::{Habits, MAX_SOURCES, Pairing, Rows, Source, Totals};

use crate::{Digest, Facts, HashKey, Sharding, Sighting};

/// A way to group events: a key, what each event adds to it, and its rows in a snapshot.
pub trait Dimension {
    type Key: Key;
    /// A snapshot has only so many of its keys, the busiest.
    const MAX_ROWS: usize = usize::MAX;
    /// Its sketches have 2 to this power registers. 4,096 make for a standard error of 1.6%.
    const LG_K: u8 = 12;
    /// How a key's habits are written beside its row, if it has any.
    const WRITE_HABITS: Option<fn(&mut Rows, Self::Key, &Habits)> = None;

    /// `None` if the event has no key in this dimension.
    fn observe(digest: &Digest, key: &HashKey) -> Option<(Self::Key, Sighting)>;

    fn deserves_row(totals: &Totals) -> bool {
        totals.reqs > 0
    }

    fn write_row(rows: &mut Rows, key: Self::Key, totals: &Totals);
}

/// A key, as a slice starts with it.
pub trait Key: Copy + Eq + Hash + Send + Sync {
    fn is_stand_in(self) -> bool {
        false
    }

    /// A pairing goes with its fingerprint, and an address with its network.
    fn shard(self, sharding: Sharding) -> usize;
    fn write(self, bytes: &mut Vec<u8>);
    /// Takes one from the front of `bytes`.
    fn read(bytes: &mut &[u8]) -> Option<Self>;
}

impl Key for Ja4 {
    #[inline]
    fn is_stand_in(self) -> bool {
        Ja4::is_stand_in(&self)
    }

    #[inline(always)]
    fn shard(self, sharding: Sharding) -> usize {
        sharding.of_owner(&self.to_key())
    }

    #[inline]
    fn write(self, bytes: &mut Vec<u8>) {
        bytes.extend_from_slice(&self.to_key());
    }

    #[inline]
    fn read(bytes: &mut &[u8]) -> Option<Self> {
        Self::from_key(bytes.split_off(..20)?.first_chunk()?).ok()
    }
}

impl Key for Pairing {
    #[inline(always)]
    fn shard(self, sharding: Sharding) -> usize {
        self.0.shard(sharding)
    }

    #[inline]
    fn write(self, bytes: &mut Vec<u8>) {
        self.0.write(bytes);
        bytes.push(self.1);
    }

    #[inline]
    fn read(bytes: &mut &[u8]) -> Option<Self> {
        Some((Ja4::read(bytes)?, *bytes.split_off_first()?))
    }
}

impl Key for Source {
    #[inline(always)]
    fn shard(self, sharding: Sharding) -> usize {
        sharding.of_owner(&self.network().0.to_le_bytes())
    }

    #[inline]
    fn write(self, bytes: &mut Vec<u8>) {
        bytes.extend_from_slice(&self.0.to_le_bytes());
    }

    #[inline]
    fn read(bytes: &mut &[u8]) -> Option<Self> {
        Some(Self(u64::from_le_bytes(*bytes.split_off(..8)?.first_chunk()?)))
    }
}

/// By TLS fingerprint or its stand-in, with values and facts in the order of the signals.
pub struct ByJa4;

impl Dimension for ByJa4 {
    type Key = Ja4;

    #[inline(always)]
    fn observe(it: &Digest, _: &HashKey) -> Option<(Ja4, Sighting)> {
        Some((it.ja4, Sighting::new(it.minute, [it.ip, it.ua, it.path], it.facts, it.weight)))
    }

    #[inline]
    fn write_row(rows: &mut Rows, ja4: Ja4, totals: &Totals) {
        rows.fingerprint(ja4, totals);
    }
}

/// By fingerprint and the browser that its agent claims to be. Its one value is the client's network, so that one loud
/// client cannot make its own pairing look usual.
pub struct ByPairing;

impl Dimension for ByPairing {
    type Key = Pairing;

    #[inline(always)]
    fn observe(it: &Digest, key: &HashKey) -> Option<(Pairing, Sighting)> {
        let pairing = (it.ja4.real()?, it.family?);
        let network = key.hash(&it.address?.network().0.to_le_bytes());
        Some((pairing, Sighting::new(it.minute, [Some(network), None, None], Facts::default(), 1)))
    }

    /// A pairing from one network shows nothing, and most are such.
    fn deserves_row(totals: &Totals) -> bool {
        totals.distinct[0] > 1
    }

    fn write_row(rows: &mut Rows, pairing: Pairing, totals: &Totals) {
        rows.pairing(pairing, totals);
    }
}

/// By client address or, with `NETWORK`, by its network. Its values are the fingerprint, the second within the minute,
/// and the path.
pub struct BySource<const NETWORK: bool>;
pub type ByAddress = BySource<false>;
pub type ByNetwork = BySource<true>;

impl<const NETWORK: bool> Dimension for BySource<NETWORK> {
    type Key = Source;
    const MAX_ROWS: usize = MAX_SOURCES;
    /// A standard error of 9%, which is enough for a model. All of these keys may be busy, and then take most of the memory.
    const LG_K: u8 = 7;
    const WRITE_HABITS: Option<fn(&mut Rows, Source, &Habits)> =
        Some(if NETWORK { Rows::network_habits } else { Rows::address_habits });

    #[inline(always)]
    fn observe(it: &Digest, _: &HashKey) -> Option<(Source, Sighting)> {
        let source = if NETWORK { it.address?.network() } else { it.address? };
        let facts = it.facts.only([Facts::CACHEABLE, Facts::POST, Facts::ERROR]).and(it.habits);
        Some((source, Sighting::new(it.minute, [Some(it.fingerprint), it.second, it.path], facts, it.weight)))
    }

    fn write_row(rows: &mut Rows, source: Source, totals: &Totals) {
        if NETWORK { rows.network(source, totals) } else { rows.address(source, totals) }
    }
}
