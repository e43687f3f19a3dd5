mod changes;

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::{Duration, Instant};
use std::{fs, thread};

use whorl_atomic_file::write_atomically;
use whorl_snapshot::internal::{Folder, Stamp, Swapper, Totals};
use whorl_snapshot::{Error, Ja4, Reader, Snapshot};

thread_local! {
    static ALLOCATOR_CALLS: Cell<u64> = const { Cell::new(0) };
}

struct Counting;

// SAFETY: every call is passed on to the system allocator unchanged.
#[allow(unsafe_code)]
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATOR_CALLS.set(ALLOCATOR_CALLS.get() + 1);
        // SAFETY: the caller upholds the same contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        ALLOCATOR_CALLS.set(ALLOCATOR_CALLS.get() + 1);
        // SAFETY: the caller upholds the same contract.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn key(number: u64) -> Ja4 {
    format!("t13d1516h2_8daaf6152771_{number:012x}").parse().unwrap()
}

/// Every value in it tells the generation that it belongs to.
fn snapshot(generation: u64, keys: u64) -> Snapshot {
    let totals =
        |number| Totals { reqs: generation + number, distinct: [generation as u32; 3], ratios: [0; 6], partial: false };
    let rows: Vec<_> = (0..keys).map(|number| (key(number), totals(number))).collect();
    Snapshot::build(Stamp { generation, ..Stamp::default() }, &rows).unwrap()
}

fn file(generation: u64, keys: u64) -> Vec<u8> {
    snapshot(generation, keys).to_bytes().unwrap().into()
}

fn wait_until(what: &str, condition: impl Fn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(30);
    while !condition() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        thread::sleep(Duration::from_millis(5));
    }
}

#[test]
fn every_key_is_found_and_no_other() {
    for keys in [0, 1, 2, 5000] {
        let snapshot = Snapshot::from_bytes(&file(7, keys)).unwrap();
        for number in 0..keys {
            let signals = snapshot.get(&key(number)).unwrap();
            assert_eq!((signals.reqs_1h, signals.reqs_rank_1h), (7 + number, keys - number));
        }
        assert!((keys..keys + 5000).all(|number| snapshot.get(&key(number)).is_none()));
        assert_eq!(snapshot.iter().count() as u64, keys);
    }
}

#[test]
fn readers_see_whole_generations_and_never_allocate_while_thousands_are_swapped_in() {
    const KEYS: u64 = 20;
    const THREADS: usize = 3;
    let folder = tempfile::tempdir().unwrap();
    let (mut swapper, reader) = Swapper::new();
    let keys: Vec<_> = (0..KEYS).map(key).collect();
    let done = AtomicBool::new(false);
    let reading = AtomicUsize::new(0);
    swapper.swap(Arc::new(snapshot(1, KEYS))).unwrap();

    thread::scope(|scope| {
        let readers = [(); THREADS].map(|()| {
            let reader = reader.clone();
            let keys = &keys;
            let done = &done;
            let reading = &reading;
            scope.spawn(move || {
                let calls_before = ALLOCATOR_CALLS.get();
                let mut last = 0;
                let mut generations = 0;
                reading.fetch_add(1, Ordering::Relaxed);
                while !done.load(Ordering::Relaxed) {
                    let generation = reader.with(|snapshot| {
                        for (number, key) in (0..).zip(keys) {
                            let signals = snapshot.get(key).unwrap();
                            assert_eq!(signals.reqs_1h, snapshot.generation() + number);
                            assert_eq!(signals.reqs_rank_1h, KEYS - number);
                        }
                        snapshot.generation()
                    });
                    let alone = reader.get(&keys[0]).unwrap();
                    assert_eq!(alone.ips_1h, Some(alone.reqs_1h));
                    assert!(last <= generation.unwrap() && generation.unwrap() <= alone.reqs_1h);
                    generations += u32::from(alone.reqs_1h != last);
                    last = alone.reqs_1h;
                    thread::yield_now();
                }
                (generations, ALLOCATOR_CALLS.get() - calls_before)
            })
        });
        wait_until("all threads read", || reading.load(Ordering::Relaxed) == THREADS);
        for generation in 2..=3000 {
            // Through a file, so that a mapping released too early would crash the test.
            let path = folder.path().join(generation.to_string());
            fs::write(&path, file(generation, KEYS)).unwrap();
            swapper.swap(Arc::new(Snapshot::open(&path).unwrap())).unwrap();
            fs::remove_file(path).unwrap();
        }
        done.store(true, Ordering::Relaxed);
        for reader in readers {
            let (generations, allocator_calls) = reader.join().unwrap();
            assert!(generations > 1, "the reader saw no swap");
            assert_eq!(allocator_calls, 0);
        }
    });
    assert!(ALLOCATOR_CALLS.get() > 0, "the allocator counts nothing");
}

#[test]
fn an_idle_reader_does_not_keep_an_old_generation() {
    let (mut swapper, reader) = Swapper::new();
    let first = Arc::new(snapshot(1, 1));
    swapper.swap(Arc::clone(&first)).unwrap();
    assert!(reader.get(&key(0)).is_some());
    swapper.swap(Arc::new(snapshot(2, 1))).unwrap();
    assert_eq!(Arc::strong_count(&first), 1);
}

#[test]
fn any_cut_and_any_altered_byte_is_refused() {
    let good = file(1, 3);
    for at in 0..good.len() {
        assert!(Snapshot::from_bytes(&good[..at]).is_err(), "cut at {at}");
        let mut altered = good.clone();
        altered[at] ^= 4;
        assert!(Snapshot::from_bytes(&altered).is_err(), "altered at {at}");
    }
    let mut newer = good;
    newer[8] = 2;
    assert!(matches!(Snapshot::from_bytes(&newer), Err(Error::Newer { found: 2, known: 1 })));
}

#[test]
fn a_watched_folder_keeps_the_last_good_generation() {
    let scratch = tempfile::tempdir().unwrap();
    let folder = Folder::new(scratch.path().join("not-there-yet"));
    let reader = Reader::watch(folder.path()).unwrap();
    assert_eq!((reader.get(&key(0)), reader.age()), (None, None));

    folder.save(&snapshot(10, 2)).unwrap();
    wait_until("the first snapshot is in use", || reader.with(Snapshot::generation) == Some(10));

    let cut = file(11, 2);
    let older = file(5, 2);
    for (name, bytes, cause) in [("11.whorl", &cut[..200], "cut off"), ("12.whorl", &older[..], "not newer")] {
        write_atomically(&folder.path().join(name), bytes).unwrap();
        wait_until(cause, || reader.refusal().is_some_and(|refusal| refusal.contains(cause)));
        assert_eq!(reader.get(&key(0)).unwrap().reqs_1h, 10);
    }

    folder.save(&snapshot(13, 2)).unwrap();
    wait_until("the next good one is in use", || reader.with(Snapshot::generation) == Some(13));
    wait_until("the refusal is forgotten", || reader.refusal().is_none());
}

#[test]
fn a_folder_takes_in_only_valid_newer_snapshots_and_keeps_the_last_few() {
    let scratch = tempfile::tempdir().unwrap();
    let folder = Folder::new(scratch.path());
    let mut current = None;
    let mut receive = |file: &[u8]| folder.receive(file, &mut current, |_, _| Ok(()));
    (1..=5).for_each(|generation| receive(&file(generation, 1)).unwrap());
    folder.prune(5, 2).unwrap();
    assert!(matches!(receive(&file(5, 1)), Err(Error::Older { .. })));
    assert!(matches!(receive(&file(6, 1)[..300]), Err(Error::Length { .. })));
    assert_eq!(fs::read_dir(scratch.path()).unwrap().count(), 2);
    assert_eq!(Snapshot::open(scratch.path()).unwrap().generation(), 5);
}
