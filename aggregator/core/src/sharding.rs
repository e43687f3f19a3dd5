//! Which keys belong together.
//!
//! A *shard* is the keys of one Kafka partition, and a *stripe* is those that one thread works on at a time. Both are
//! ranges of one hash, so a shard is a whole number of stripes.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::KeyId;
use crate::dimension::Key;

/// Enough to keep many cores busy, and to make one stripe a short job.
const STRIPES_OF_ALL_KEYS: u32 = 64;
const STRIPES_OF_A_SHARD: u32 = 8;

/// Cuts the keys into equal ranges. Combiners and rankers must agree on it, so it is part of what slices mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sharding {
    /// Clients choose their keys, and must not be able to aim them at one shard.
    seed: u64,
    count: u32,
}

impl Sharding {
    pub fn new(key: KeyId, count: u32) -> Self {
        Self { seed: key.bits(), count }
    }

    pub fn count(self) -> u32 {
        self.count
    }

    /// `owner` is a fingerprint's or a network's key, as bytes.
    #[inline(always)]
    pub(crate) fn of_owner(self, owner: &[u8]) -> usize {
        (((xxh3_64_with_seed(owner, self.seed) >> 32) * u64::from(self.count)) >> 32) as usize
    }
}

/// What a window keeps of the messages that it is given.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Holding {
    Everything,
    /// A ranker's: the keys of one shard, and no samples or refusals.
    Shard(Sharding, u32),
    /// That of a hub which has rankers.
    NoKeys,
}

impl Holding {
    pub(crate) fn has_samples(self) -> bool {
        !matches!(self, Self::Shard(..))
    }

    /// Its part of a limit that is for all keys.
    pub(crate) fn share_of(self, limit: usize) -> usize {
        match self {
            Self::Shard(sharding, _) => (limit / sharding.count as usize).max(1),
            Self::Everything | Self::NoKeys => limit,
        }
    }
}

/// Finds a key's stripe in a window.
#[derive(Clone, Debug)]
pub(crate) struct Router {
    pub(crate) holding: Holding,
    all_stripes: Sharding,
    held: Range<usize>,
}

impl Router {
    pub(crate) fn new(holding: Holding) -> Self {
        let (all_stripes, first, stripes) = match holding {
            Holding::Everything => {
                (Sharding { seed: fastrand::u64(..), count: STRIPES_OF_ALL_KEYS }, 0, STRIPES_OF_ALL_KEYS)
            }
            Holding::Shard(sharding, index) => {
                let finer = Sharding { count: sharding.count * STRIPES_OF_A_SHARD, ..sharding };
                (finer, index * STRIPES_OF_A_SHARD, STRIPES_OF_A_SHARD)
            }
            Holding::NoKeys => (Sharding { seed: 0, count: 1 }, 0, 0),
        };
        Self { holding, all_stripes, held: first as usize..(first + stripes) as usize }
    }

    pub(crate) fn stripes(&self) -> usize {
        self.held.len()
    }

    /// One for only so many of its first stripes.
    pub(crate) fn cut_to(&self, stripes: usize) -> Self {
        Self { held: self.held.start..self.held.start + stripes, ..self.clone() }
    }

    /// `None` for a key that the window does not hold.
    #[inline(always)]
    pub(crate) fn stripe_of(&self, key: impl Key) -> Option<usize> {
        let stripe = key.shard(self.all_stripes);
        self.held.contains(&stripe).then(|| stripe - self.held.start)
    }
}

#[cfg(test)]
mod tests {
    use whorl_schemas::Ja4;
    use whorl_snapshot::internal::Source;

    use super::*;
    use crate::HashKey;

    #[test]
    fn each_key_is_held_by_the_one_shard_that_combiners_send_it_to() {
        let sharding = Sharding::new(HashKey::new("key").id(), 7);
        let routers: Vec<_> = (0..7).map(|index| Router::new(Holding::Shard(sharding, index))).collect();
        for key in (0..5000).map(|number| Source::address([10, (number >> 8) as u8, number as u8, 9].into())) {
            let holders: Vec<_> = (0..7).filter(|index| routers[*index].stripe_of(key).is_some()).collect();
            assert_eq!(holders, [key.shard(sharding)]);
            assert_eq!(key.network().shard(sharding), key.shard(sharding));
        }
        let ja4: Ja4 = "t13d1516h2_8daaf6152771_e5627efa2ab1".parse().unwrap();
        assert_eq!((ja4, 3).shard(sharding), ja4.shard(sharding));
    }
}
