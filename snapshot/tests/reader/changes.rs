//! Files of changes give the answers of the whole file.

use std::collections::BTreeMap;
use std::fs;
use std::net::{IpAddr, Ipv4Addr};

use whorl_snapshot::internal::{Folder, Habits, Part, Rows, Source, Stamp, Totals};
use whorl_snapshot::{Error, Ja4, Reader, Snapshot};

use crate::{key, wait_until};

/// A hub whose keys come, change and go at random.
struct Hub {
    rows: BTreeMap<Ja4, Totals>,
    snapshot: Snapshot,
    random: fastrand::Rng,
}

impl Hub {
    fn new(seed: u64) -> Self {
        let snapshot = Snapshot::build(Stamp::default(), &[]).unwrap();
        let mut hub = Self { rows: BTreeMap::new(), snapshot, random: fastrand::Rng::with_seed(seed) };
        hub.tick(2000);
        hub
    }

    fn tick(&mut self, changes: usize) -> Part {
        let mut rows = Rows::default();
        for _ in 0..changes {
            let ja4 = key(self.random.u64(..1000));
            let random = &mut self.random;
            let reqs = random.u64(..1 << 12) >> random.u32(..12);
            let distinct = [reqs as u32, random.u32(..3), random.u32(..2000)];
            let totals = Totals { reqs, distinct, ratios: [random.u32(..); 6], partial: random.bool() };
            _ = if reqs == 0 { self.rows.remove(&ja4) } else { self.rows.insert(ja4, totals) };
            rows.fingerprint(ja4, self.rows.get(&ja4).unwrap_or(&Totals::default()));
        }
        let stamp = Stamp { generation: self.snapshot.generation() + 1, ..Stamp::default() };
        let part = rows.into_part(stamp, Some(&self.snapshot), None).unwrap();
        self.snapshot = self.snapshot.with_changes(&part).unwrap();
        part
    }

    fn is_answered_by(&self, snapshot: &Snapshot) -> bool {
        let whole = Snapshot::build(Stamp::default(), &self.rows.clone().into_iter().collect::<Vec<_>>()).unwrap();
        snapshot.iter().count() == whole.len() && (0..1000).map(key).all(|ja4| snapshot.get(&ja4) == whole.get(&ja4))
    }
}

fn receive(folder: &Folder, current: &mut Option<Snapshot>, files: &[u8]) -> Result<(), Error> {
    folder.receive(files, current, |_, _| Ok(()))
}

#[test]
fn hub_puller_and_reader_agree_with_the_whole_file_and_the_folder_stays_small() {
    let scratch = tempfile::tempdir().unwrap();
    let folder = Folder::new(scratch.path());
    let mut hub = Hub::new(1);
    let mut pulled = None;
    let reader = Reader::watch(scratch.path()).unwrap();
    let mut wholes = 0;
    receive(&folder, &mut pulled, &hub.snapshot.to_bytes().unwrap()).unwrap();
    for round in 0..200 {
        // First so few changes that their number is what piles up, and then so many that their bytes do.
        let files: Vec<_> = (0..1 + round % 3).map(|_| hub.tick(if round < 140 { 1 } else { 60 })).collect();
        let files: Vec<u8> = files.iter().flat_map(|part| part.bytes().to_vec()).collect();
        receive(&folder, &mut pulled, &files).unwrap();
        wholes += u32::from(folder.tidy(pulled.as_ref().unwrap()).unwrap());
        assert!(fs::read_dir(scratch.path()).unwrap().count() <= 102);
        if round % 20 == 19 {
            wait_until("the reader has it", || reader.with(Snapshot::generation) == Some(hub.snapshot.generation()));
            let opened = Snapshot::open(scratch.path()).unwrap();
            let copied = hub.snapshot.to_bytes().unwrap();
            let copied = Snapshot::from_bytes(&copied).unwrap();
            assert!(
                [&hub.snapshot, pulled.as_ref().unwrap(), &opened, &copied].iter().all(|it| hub.is_answered_by(it))
            );
            assert_eq!(reader.with(|snapshot| hub.is_answered_by(snapshot)), Some(true));
        }
    }
    assert!((5..10).contains(&wholes), "{wholes}");
}

#[test]
fn changes_to_another_generation_or_another_hubs_are_refused() {
    let scratch = tempfile::tempdir().unwrap();
    let folder = Folder::new(scratch.path());
    let mut hub = Hub::new(1);
    let mut pulled = None;
    let whole = hub.snapshot.to_bytes().unwrap().to_vec();
    let others = Hub::new(2).tick(5);
    let next = hub.tick(5);
    let after_next = hub.tick(5);
    assert!(matches!(Snapshot::from_bytes(next.bytes()), Err(Error::OnlyChanges { since: 1 })));
    assert!(matches!(receive(&folder, &mut pulled, next.bytes()), Err(Error::OnlyChanges { since: 1 })));
    receive(&folder, &mut pulled, &whole).unwrap();
    for part in [&others, &after_next] {
        assert!(matches!(receive(&folder, &mut pulled, part.bytes()), Err(Error::OnlyChanges { .. })));
    }
    assert_eq!(fs::read_dir(scratch.path()).unwrap().count(), 1);
}

#[test]
fn a_damaged_file_of_changes_holds_a_reader_at_the_generation_before_it_until_it_is_replaced() {
    let scratch = tempfile::tempdir().unwrap();
    let folder = Folder::new(scratch.path());
    let mut hub = Hub::new(1);
    folder.save(&hub.snapshot).unwrap();
    let parts = [(); 3].map(|()| hub.tick(5));
    parts.iter().for_each(|part| folder.save_changes(part).unwrap());
    fs::write(scratch.path().join("0000000000000003.changes"), &parts[1].bytes()[..300]).unwrap();

    let reader = Reader::watch(scratch.path()).unwrap();
    assert_eq!(reader.with(Snapshot::generation), Some(2));
    assert!(reader.refusal().unwrap().contains("cut off"));
    folder.save_changes(&parts[1]).unwrap();
    wait_until("it goes on", || reader.with(|it| hub.is_answered_by(it)).unwrap() && reader.refusal().is_none());
}

/// The first release's reader is one: it passes over the section that it does not know.
#[test]
fn a_reader_that_lacks_the_stand_ins_has_the_same_signals_and_applies_the_same_changes() {
    let totals = |reqs| Totals { reqs, ..Totals::default() };
    let stand_in = whorl_schemas::Event::without_ja4(Some("curl/8.5.0".into())).ja4;
    let at_hub = Snapshot::build(Stamp::default(), &[(key(1), totals(5)), (stand_in, totals(9))]).unwrap();
    let at_edge = Snapshot::build(Stamp::default(), &[(key(1), totals(5))]).unwrap();
    let mut rows = Rows::default();
    rows.fingerprint(key(2), &totals(7));
    let changes = rows.into_part(Stamp { generation: 1, ..Stamp::default() }, Some(&at_hub), None).unwrap();

    let [at_hub, at_edge] = [at_hub, at_edge].map(|snapshot| snapshot.with_changes(&changes).unwrap());
    assert_eq!(at_hub.iter().collect::<Vec<_>>(), at_edge.iter().collect::<Vec<_>>());
    let reopened = Snapshot::from_bytes(&at_hub.to_bytes().unwrap()).unwrap();
    assert_eq!((reopened.len(), reopened.get(&stand_in).map(|signals| signals.reqs_1h)), (2, Some(9)));
}

#[test]
fn a_puller_that_is_never_sent_a_whole_file_keeps_the_right_answers() {
    let scratch = tempfile::tempdir().unwrap();
    let folder = Folder::new(scratch.path());
    let mut hub = Hub::new(1);
    let mut pulled = None;
    receive(&folder, &mut pulled, &hub.snapshot.to_bytes().unwrap()).unwrap();
    let files: Vec<u8> = (0..300).flat_map(|_| hub.tick(20).bytes().to_vec()).collect();
    receive(&folder, &mut pulled, &files).unwrap();
    assert!(hub.is_answered_by(pulled.as_ref().unwrap()));
}

/// So many rows take several pages, and several threads.
#[test]
fn large_changes_to_several_tables_leave_each_generation_its_own_answers() {
    const KEYS: u32 = 40_000;
    let ip = |number: u32| IpAddr::from(Ipv4Addr::from_bits(number));
    // Each generation removes another third of the keys.
    let reqs = |generation: u32, number: u32| Some(generation + number).filter(|reqs| !reqs.is_multiple_of(3));
    let mut generations = vec![Snapshot::build(Stamp::default(), &[]).unwrap()];
    for generation in 1..=5 {
        let mut rows = Rows::default();
        for number in 0..KEYS {
            let reqs = reqs(generation, number);
            let totals = Totals { reqs: reqs.unwrap_or(0).into(), ..Totals::default() };
            let habits = Habits { minutes: reqs.map(|reqs| reqs as f32), ..Habits::default() };
            rows.fingerprint(key(number.into()), &totals);
            rows.address(Source::address(ip(number)), &totals);
            rows.address_habits(Source::address(ip(number)), &habits);
        }
        let last = generations.last().unwrap();
        let stamp = Stamp { generation: generation.into(), ..Stamp::default() };
        generations.push(last.with_changes(&rows.into_part(stamp, Some(last), None).unwrap()).unwrap());
    }
    for (generation, snapshot) in (0..).zip(&generations).skip(1) {
        for snapshot in [snapshot, &Snapshot::from_bytes(&snapshot.to_bytes().unwrap()).unwrap()] {
            for number in 0..KEYS {
                let found = [
                    snapshot.get(&key(number.into())).map(|signals| signals.reqs_1h as u32),
                    snapshot.stats_of(ip(number))[0].map(|stats| stats.reqs),
                    snapshot.habits_of(ip(number))[0].and_then(|habits| habits.minutes).map(|minutes| minutes as u32),
                ];
                assert_eq!(found, [reqs(generation, number); 3]);
            }
        }
    }
}
