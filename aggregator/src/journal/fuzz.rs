//! Checks of what a restart reads, for `load-tests/fuzz`. Each panics if the parser is at fault.

use std::path::Path;

use whorl_aggregator_core::{KeyId, Window};

use super::scan::{Found, Scan};
use super::writer::{CHUNK_IDS, COMMIT, SLICES};
use crate::deployment::Deployment;
use crate::record_file::{self, HEADER_BYTES};

/// A scan accounts for every byte, and can be resumed after any record.
pub fn segment(bytes: &[u8], key: KeyId) {
    let found: Vec<_> = Scan::new(bytes, 0, key).collect();
    assert!(found.is_sorted_by(|earlier, later| earlier.1 < later.1));
    assert_eq!(found.last().map_or(0, |last| last.1), bytes.len() as u64);
    if let [(_, end), rest @ ..] = &found[..] {
        assert_eq!(Scan::new(&bytes[*end as usize..], *end, key).collect::<Vec<_>>(), rest);
    }
}

/// Whatever a record holds, one flipped bit in it loses no other record, and is never taken for an unfinished write.
pub fn flipped_bit(content: &[u8], key: KeyId) {
    let mut record = COMMIT.begin();
    record.push_bytes(CHUNK_IDS, &[0, 0]);
    record.push_bytes(SLICES, content);
    let record = record.finish();
    let mut sound = Vec::new();
    for _ in 0..2 {
        record_file::write(&mut sound, &record).expect("memory takes it");
    }
    let choice = crc32fast::hash(content) as usize;
    for bit in [choice % (8 * HEADER_BYTES), choice % (8 * (HEADER_BYTES + record.len()))] {
        let mut bytes = sound.clone();
        bytes[bit / 8] ^= 1 << (bit % 8);
        let found: Vec<_> = Scan::new(&bytes, 0, key).map(|(found, _)| found).collect();
        let first = if bit < u32::BITS as usize { Found::Mended(&record) } else { Found::Damaged };
        assert_eq!(found, [first, Found::Record(&record)]);
    }
}

/// Says whether it was whole.
pub fn checkpoint(path: &Path, window: &mut Window) -> bool {
    crate::checkpoint::load(path, window, |_| true).is_ok()
}

pub fn hash_key(bytes: &[u8]) {
    if let Ok(deployment) = Deployment::decode(bytes) {
        let key = |it: Deployment| it.key(None).ok().map(|key| key.id());
        assert_eq!(key(Deployment::decode(&deployment.encode()).expect("its own record")), key(deployment));
    }
}
