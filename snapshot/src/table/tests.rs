use std::collections::BTreeMap;
use std::sync::mpsc;
use std::thread;

use super::*;

const KEYS: u64 = 2000;

/// A table beside its plain twin. A row is a key and a value.
#[derive(Clone, Default)]
struct Twins {
    table: Table<8, 16>,
    plain: BTreeMap<u64, u64>,
}

impl Twins {
    fn change(&mut self, rows: impl Iterator<Item = [u64; 2]>) {
        let mut bytes = Vec::new();
        for [key, value] in rows {
            _ = if value == 0 { self.plain.remove(&key) } else { self.plain.insert(key, value) };
            bytes.extend([key, value].map(u64::to_le_bytes).as_flattened());
        }
        self.table.add(&bytes.into());
    }

    fn assert_alike(&self) {
        let numbers = |row: &[u8; 16]| [0, 1].map(|at| u64::from_le_bytes(row.as_chunks().0[at]));
        for key in 0..KEYS {
            let found = self.table.get(&key.to_le_bytes()).map(|row| numbers(row)[1]);
            assert_eq!(found.as_ref(), self.plain.get(&key));
        }
        let mut rows: Vec<_> = self.table.rows().map(numbers).collect();
        rows.sort_unstable();
        assert!(rows.into_iter().eq(self.plain.iter().map(|(key, value)| [*key, *value])));
        assert_eq!(self.table.len(), self.plain.len());
        assert_eq!(self.table.digest(), self.table.rows().map(|row| xxh3_64(row)).fold(0, u64::wrapping_add));
    }
}

/// Mostly few rows, sometimes more than there are keys, and sometimes nearly all removals.
fn changes(random: &mut fastrand::Rng) -> impl Iterator<Item = [u64; 2]> {
    let count = random.usize(..4096) >> random.u32(..12);
    let removals = [0, 1, 3, 9][random.usize(..4)];
    (0..count).map(move |_| [random.u64(..KEYS), if random.u8(..10) < removals { 0 } else { random.u64(1..) }])
}

#[test]
fn every_generation_keeps_its_answers_whatever_is_made_of_it_later() {
    for seed in 0..4 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut generations = vec![Twins::default()];
        for _ in 0..400 {
            let parent = if random.u8(..50) == 0 { random.usize(..generations.len()) } else { generations.len() - 1 };
            // With the parent gone, an index may have one view only.
            let mut next = if random.bool() { generations[parent].clone() } else { generations.remove(parent) };
            next.change(changes(&mut random));
            if seed % 2 == 0 {
                next.table.compact();
            }
            generations.push(next);
        }
        generations.iter().for_each(Twins::assert_alike);
    }
}

#[test]
fn a_generation_is_read_while_two_others_are_made_of_it() {
    let (sender, receiver) = mpsc::sync_channel::<Twins>(0);
    thread::scope(|scope| {
        scope.spawn(|| {
            let mut random = fastrand::Rng::with_seed(1);
            for mut twins in receiver {
                if random.u8(..10) == 0 {
                    twins.change(changes(&mut random));
                }
                twins.assert_alike();
            }
        });
        let mut random = fastrand::Rng::with_seed(2);
        let mut newest = Twins::default();
        for _ in 0..500 {
            sender.send(newest.clone()).unwrap();
            newest.change(changes(&mut random));
            newest.table.compact();
        }
        drop(sender);
        newest.assert_alike();
    });
}

#[test]
fn small_ticks_seldom_copy_the_index_move_few_rows_and_leave_little_behind() {
    const TICKS: usize = 1000;
    const CHANGED: usize = 50;
    let mut random = fastrand::Rng::with_seed(1);
    let mut twins = Twins::default();
    twins.change((0..20_000).map(|key| [key, 1]));
    twins.table.compact();
    let mut copies = 0;
    let mut written = 0;
    for _ in 0..TICKS {
        let last = twins.table.clone();
        twins.change((0..CHANGED).map(|_| [random.u64(..20_000), random.u64(1..)]));
        twins.table.compact();
        copies += usize::from(!twins.table.index.is_shared_with(&last.index));
        let old: Vec<_> = last.pages.iter().map(|page| page.rows.as_ptr()).collect();
        let new = twins.table.pages.iter().filter(|page| !old.contains(&page.rows.as_ptr()));
        written += new.map(|page| page.rows.len() / 16).sum::<usize>();
        let held: usize = twins.table.pages.iter().map(|page| page.rows.len() / 16).sum();
        assert!(held <= 20_000 * 4 / 3 + SLACK_PAGES * PAGE_ROWS, "{held}");
    }
    assert!(copies < TICKS / 50, "{copies}");
    assert!(written < 4 * TICKS * CHANGED, "{written}");
    twins.assert_alike();
}
