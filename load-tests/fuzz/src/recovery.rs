//! The target for what a restart or a restore reads. Checksums are made to fit, since no guess gets past one.

use std::hint::black_box;
use std::sync::LazyLock;

use whorl_aggregator::journal::fuzz;
use whorl_aggregator_core::{HashKey, Window};
use whorl_control::backup::Backup;
use whorl_schemas::Timestamp;
use whorl_schemas::span::Span;
use whorl_snapshot::internal::Folder;

use crate::stored::{look_up, sealed_snapshot};
use crate::{KEY, NOW, Parser, files, scratch_file};

fn sealed_records(bytes: &[u8]) -> Vec<u8> {
    let mut file = bytes.to_vec();
    let mut rest = &mut file[..];
    while let Some(([length @ .., _, _, _, _], _)) = rest.split_first_chunk::<8>()
        && let length = u32::from_le_bytes(*length) as usize
        && let Some(record) = rest.split_off_mut(..8 + length)
    {
        let checksum = crc32fast::hash(&record[8..]);
        record[4..8].copy_from_slice(&checksum.to_le_bytes());
    }
    file
}

fn segment(bytes: &[u8]) {
    let key = HashKey::new(KEY).id();
    fuzz::segment(bytes, key);
    fuzz::segment(&sealed_records(bytes), key);
    fuzz::flipped_bit(bytes, key);
}

fn checkpoint(bytes: &[u8]) -> bool {
    let mut window = Window::new(Span::at(Timestamp::from_millis(NOW)), true).limited_to(8);
    fuzz::checkpoint(&scratch_file("checkpoint", &sealed_records(bytes)), &mut window)
}

/// Says whether it was taken.
fn backup(bytes: &[u8]) -> bool {
    let file = [bytes, blake3::hash(bytes).as_bytes()].concat();
    let Ok(backup) = Backup::read(&file[..]) else { return false };
    assert!(backup.file_names().iter().all(|name| !matches!(*name, "" | "..")));
    black_box((backup.made().to_string(), backup.lacks_rules(), backup.has_tokens()));
    let again = Backup::read(&backup.to_bytes().expect("it is small")[..]).expect("its own file");
    assert_eq!(again.contents(), backup.contents());
    true
}

/// A file of changes, beside the snapshot that it follows. Says whether it was taken.
fn changes(bytes: &[u8]) -> bool {
    static WHOLE: LazyLock<Vec<u8>> = LazyLock::new(|| files("cli/tests/stored/2/pulled", ".whorl").concat());
    scratch_file("0001798726525117.whorl", &WHOLE);
    let path = scratch_file("0001798726525118.changes", &sealed_snapshot(bytes));
    let snapshot = Folder::new(path.with_file_name("")).open_newest(|_, _| {}).expect("the whole file is sound");
    look_up(&snapshot);
    snapshot.generation() == 1_798_726_525_118
}

pub(crate) fn parsers() -> [Parser; 5] {
    let samples = |folder: &str, part: &str| {
        ["1", "2"].map(|version| files(&format!("cli/tests/stored/{version}/{folder}"), part)).concat()
    };
    let mut backups = files("cli/tests/stored/team-1", ".backup");
    backups.iter_mut().for_each(|file| file.truncate(file.len() - blake3::OUT_LEN));
    [
        ("recovery", segment, samples("data/journal", "")),
        ("recovery", |bytes| _ = checkpoint(bytes), samples("data", "checkpoint")),
        ("recovery", fuzz::hash_key, samples("data", "hash-key")),
        ("recovery", |bytes| _ = backup(bytes), backups),
        ("recovery", |bytes| _ = changes(bytes), files("cli/tests/stored/2/pulled", ".changes")),
    ]
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_samples_get_past_their_checksums() {
        let [_, checkpoints, _, backups, changes] = super::parsers().map(|parser| parser.2);
        assert!(checkpoints.iter().all(|seed| super::checkpoint(seed)));
        assert!(backups.iter().all(|seed| super::backup(seed)));
        assert!(changes.iter().all(|seed| super::changes(seed)));
    }
}
