use std::fmt;
use std::num::NonZeroU64;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_secret;

/// The secret under which addresses, agents and paths are hashed. Without it, a client cannot pick values that fool
/// a sketch.
#[derive(Clone)]
pub struct HashKey {
    secret: [u8; 192],
    id: KeyId,
}

/// Tells keys apart without giving them away.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct KeyId([u8; 8]);

/// One address, agent or path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ValueHash(NonZeroU64);

impl HashKey {
    pub fn new(text: &str) -> Self {
        let mut derived = blake3::Hasher::new_derive_key("whorl hash key 1").update(text.as_bytes()).finalize_xof();
        let mut key = Self { secret: [0; 192], id: KeyId([0; 8]) };
        derived.fill(&mut key.id.0);
        derived.fill(&mut key.secret);
        key
    }

    pub fn id(&self) -> KeyId {
        self.id
    }

    #[inline]
    pub fn hash(&self, value: &[u8]) -> ValueHash {
        ValueHash::from_bits(xxh3_64_with_secret(value, &self.secret))
    }
}

impl ValueHash {
    /// How many of its bits a tally keeps, so that it fits one word with its minute. Two of a key's 128 values then look
    /// the same 3 times in 100 million.
    pub(crate) const BITS: u32 = 38;

    /// Giving up one of the 2^64 values lets an unknown one take no more room than a known one.
    fn from_bits(bits: u64) -> Self {
        Self(NonZeroU64::new(bits).unwrap_or(NonZeroU64::MIN))
    }

    #[inline]
    pub fn bits(self) -> u64 {
        self.0.get()
    }

    /// Never 0.
    #[inline(always)]
    pub(crate) fn kept(self) -> u64 {
        (self.bits() >> (64 - Self::BITS)).max(1)
    }
}

impl KeyId {
    pub(crate) fn bits(self) -> u64 {
        u64::from_be_bytes(self.0)
    }
}

impl fmt::Display for KeyId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.bits())
    }
}
