//! Connection ids, and the tokens with which a process resets the connections of one that has ended.

use std::time::Duration;

use quinn::crypto::{CryptoError, HmacKey};
use quinn::{ConnectionId, ConnectionIdGenerator};
use whorl_listen::Tag;

const RANDOM_BYTES: usize = 10;

/// Each starts with the process's tag.
pub(super) struct TaggedIds {
    tag: Tag,
    /// Makes the rest of an id unpredictable.
    key: [u8; 32],
    count: u64,
}

pub(super) struct ResetKey(pub(super) [u8; 32]);

impl TaggedIds {
    pub(super) fn new(tag: Tag, key: [u8; 32]) -> Self {
        Self { tag, key, count: 0 }
    }
}

/// What stands in the tag's place in a packet's destination id.
pub(super) fn tag_of(packet: &[u8]) -> Option<&Tag> {
    // A long header has a version and the id's length before it.
    packet.get(if has_long_header(packet) { 6 } else { 1 }..)?.first_chunk()
}

pub(super) fn has_long_header(packet: &[u8]) -> bool {
    packet.first().is_some_and(|first| first & 0x80 != 0)
}

impl ConnectionIdGenerator for TaggedIds {
    fn generate_cid(&mut self) -> ConnectionId {
        self.count += 1;
        let random = blake3::keyed_hash(&self.key, &self.count.to_le_bytes());
        ConnectionId::new(&[&self.tag, &random.as_bytes()[..RANDOM_BYTES]].concat())
    }

    fn cid_len(&self) -> usize {
        self.tag.len() + RANDOM_BYTES
    }

    fn cid_lifetime(&self) -> Option<Duration> {
        None
    }
}

impl HmacKey for ResetKey {
    fn sign(&self, data: &[u8], signature: &mut [u8]) {
        signature.copy_from_slice(blake3::keyed_hash(&self.0, data).as_bytes());
    }

    fn signature_len(&self) -> usize {
        blake3::OUT_LEN
    }

    fn verify(&self, data: &[u8], signature: &[u8]) -> Result<(), CryptoError> {
        if blake3::keyed_hash(&self.0, data) == *signature { Ok(()) } else { Err(CryptoError) }
    }
}
