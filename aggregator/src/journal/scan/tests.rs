use whorl_aggregator_core::{Combiner, HashKey};
use whorl_schemas::Timestamp;
use whorl_schemas::wire::{Reason, SkipCounts};

use super::*;
use crate::record_file;

const KEY: &str = "ours";

fn record(key: &str, filling: &[u8]) -> Vec<u8> {
    let mut skipped = SkipCounts::default();
    skipped.add(Reason::BadMessage, 1);
    let mut combiner = Combiner::new(HashKey::new(key), 0, false);
    combiner.skip(Timestamp::default(), &skipped);
    let mut record = COMMIT.begin();
    record.push_bytes(CHUNK_IDS, &[0, 0]);
    record.push_bytes(SLICES, &combiner.drain()[0]);
    record.push_bytes(SLICES, filling);
    record.finish()
}

fn segment(records: &[Vec<u8>]) -> Vec<u8> {
    let mut bytes = Vec::new();
    records.iter().for_each(|record| _ = record_file::write(&mut bytes, record).unwrap());
    bytes
}

/// Each holds what a client might send to mislead a reader: a whole record with its checksum, and blank sectors.
fn records(random: &mut fastrand::Rng, count: usize) -> Vec<Vec<u8>> {
    let one = |_| {
        let noise: Vec<_> = (0..random.usize(1..300)).map(|_| random.u8(1..)).collect();
        let blank = vec![0; random.usize(..2) * 2 * SECTOR_BYTES];
        record(KEY, &[segment(&[record("a guess", b"forged")]), blank, noise].concat())
    };
    (0..count).map(one).collect()
}

fn scan(bytes: &[u8]) -> Vec<Found<'_>> {
    Scan::new(bytes, 0, HashKey::new(KEY).id()).map(|(found, _)| found).collect()
}

fn whole(records: &[Vec<u8>]) -> Vec<Found<'_>> {
    records.iter().map(|record| Found::Record(record)).collect()
}

fn after_flip(record: &[u8], bit: usize) -> Found<'_> {
    if bit < 32 { Found::Mended(record) } else { Found::Damaged }
}

#[test]
fn any_flipped_bit_is_reported_and_costs_at_most_its_record() {
    let records = records(&mut fastrand::Rng::with_seed(1), 3);
    for (index, record) in records.iter().enumerate() {
        let start = segment(&records[..index]).len();
        for bit in 0..8 * (HEADER_BYTES + record.len()) {
            let mut bytes = segment(&records);
            bytes[start + bit / 8] ^= 1 << (bit % 8);
            let mut expected = whole(&records);
            expected[index] = after_flip(record, bit);
            assert_eq!(scan(&bytes), expected, "bit {bit} of record {index}");
        }
    }
}

#[test]
fn flips_in_several_records_and_an_unfinished_write_are_each_told_apart() {
    for seed in 0..500 {
        let mut random = fastrand::Rng::with_seed(seed);
        let records = records(&mut random, 6);
        let mut bytes = Vec::new();
        let mut expected = Vec::new();
        for record in &records[1..] {
            let start = bytes.len();
            let length = record_file::write(&mut bytes, record).unwrap() as usize;
            let reach = if random.bool() { HEADER_BYTES } else { length };
            let bit = random.bool().then(|| random.usize(..8 * reach));
            bit.into_iter().for_each(|bit| bytes[start + bit / 8] ^= 1 << (bit % 8));
            expected.push(bit.map_or(Found::Record(record), |bit| after_flip(record, bit)));
        }
        let mut torn = segment(&records[..1]);
        let written = random.usize(..torn.len());
        if random.bool() {
            torn.truncate(written.max(1));
        } else {
            let sector = (bytes.len() + written) / SECTOR_BYTES * SECTOR_BYTES;
            torn[sector.saturating_sub(bytes.len())..].fill(0);
        }
        bytes.extend(torn);
        expected.push(Found::Unfinished);
        assert_eq!(scan(&bytes), expected, "seed {seed}");
    }
}

#[test]
fn the_records_after_a_wiped_header_are_found_and_forged_ones_are_not() {
    let records = records(&mut fastrand::Rng::with_seed(2), 3);
    for filler in [0, 1, 0xff] {
        let mut bytes = segment(&records);
        bytes[segment(&records[..1]).len()..][..20].fill(filler);
        assert_eq!(scan(&bytes), [Found::Record(&records[0]), Found::Damaged, Found::Record(&records[2])]);
    }
}

/// Summing what each of them claims would take hours.
#[test]
fn a_flood_of_false_headers_is_passed_in_one_reading() {
    let lure = [&(4u32 << 20).to_le_bytes()[..], &[1; 4], &COMMIT.begin().finish()].concat();
    let records = [record(KEY, &lure.repeat(1 << 20)), record(KEY, b"next")];
    let mut bytes = segment(&records);
    bytes[..HEADER_BYTES].fill(0);
    assert_eq!(scan(&bytes), [Found::Damaged, Found::Record(&records[1])]);
}
