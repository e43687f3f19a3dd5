//! Guards the hot paths by their allocations and instructions, which do not depend on a quiet machine.
//!
//! The budgets are for the tests' build, about a quarter over what it takes. A failure prints the present figures.

use std::fs;
use std::hint::black_box;
use std::process::Command;

use whorl_aggregator_core::Step;
use whorl_aggregator_core::{Combiner, HashKey, Window};
use whorl_fingerprint::TlsReader;
use whorl_ingest::{Block, Report};
use whorl_load_tests::event_of;
use whorl_schemas::Timestamp;
use whorl_schemas::span::{Clock, Span};
use whorl_schemas::wire::{Chunk, ChunkWriter, SkipCounts};
use whorl_scorer::{Options, Request, Scorer};
use whorl_traffic::{Layout, Workload};

const EVENTS: u64 = 20_000;
const FEW: u64 = 200;

/// What is measured, how many of it, and for each one the most allocations and instructions.
const BUDGETS: [(&str, u64, f64, u64); 11] = [
    ("JSON → event", EVENTS, 0.001, 4_700),
    ("nginx's combined format → event", EVENTS, 0.02, 8_300),
    // A fifth of its targets have an escape.
    ("Cloudflare's JSON → event", EVENTS, 1.0, 12_000),
    ("event → chunk", EVENTS, 0.01, 2_200),
    ("chunk → event", EVENTS, 0.001, 3_300),
    ("event → slices", EVENTS, 1.0, 4_300),
    ("slices → window, by the event", EVENTS, 1.3, 1_900),
    ("a generation in which little changed, by the event", FEW, 1.1, 25_000),
    ("a lookup", EVENTS, 0.0, 750),
    ("ClientHello → JA4", FEW, 0.0, 36_000),
    ("a verdict", FEW, 0.0, 125_000),
];

/// Does each of [`BUDGETS`] in turn through `measure`.
fn hot_paths(mut measure: impl FnMut(&mut dyn FnMut())) {
    let workload = Workload { seed: 1, events: EVENTS, fingerprints: EVENTS / 10, start: 1_767_225_600, seconds: 1 };
    let key = HashKey::new("test");
    let now = Timestamp::from_unix(workload.start as u64);
    for layout in [Layout::Own, Layout::Combined, Layout::Cloudflare] {
        let mut lines = Vec::new();
        workload.write(layout, &mut lines).unwrap();
        let block = Block::whole(lines);
        let mut report = Report::default();
        measure(&mut || block.decode(&mut report, |event| Ok(_ = black_box(event))));
        assert_eq!(report.accepted, EVENTS);
    }

    let mut stream = workload.stream();
    let events: Vec<_> = std::iter::from_fn(|| Some(event_of(stream.draw()?).into_owned())).collect();
    let mut writer = ChunkWriter::default();
    measure(&mut || events.iter().for_each(|event| writer.push(event)));
    let bytes = writer.finish(None, now, &SkipCounts::default());
    let mut chunk = None;
    measure(&mut || chunk = Chunk::decode(&bytes).ok());

    // The first time round fills the sample and the cache of agents.
    let chunk = chunk.unwrap();
    let mut combiner = Combiner::new(key.clone(), 1, false);
    let mut messages = Vec::new();
    combiner.add_chunk(&chunk, Clock::Wall);
    combiner.drain();
    measure(&mut || {
        combiner.add_chunk(&chunk, Clock::Wall);
        messages = combiner.drain();
    });
    let mut window = Window::new(Span::at(now), false);
    measure(&mut || messages.iter().for_each(|message| _ = window.merge(message, key.id()).unwrap()));

    let first = Step::of(&mut window, 1, now).after(None, None).unwrap();
    let mut second = None;
    events[..FEW as usize].iter().for_each(|event| combiner.add(event, now));
    combiner.drain().iter().for_each(|message| _ = window.merge(message, key.id()).unwrap());
    measure(&mut || second = Step::of(&mut window, 2, now).after(Some(&first), None).ok());
    let snapshot = second.unwrap().snapshot;
    measure(&mut || events.iter().for_each(|event| _ = black_box(snapshot.get(&event.ja4).unwrap())));

    let hello = whorl_handshakes::Hello::browser().wire();
    measure(&mut || (0..FEW).for_each(|_| _ = black_box(TlsReader::new().feed(&hello).unwrap().unwrap().ja4())));

    let mut scorer = Scorer::open(Options::default()).unwrap();
    measure(&mut || {
        for event in &events[..FEW as usize] {
            let mut request = Request::default();
            request.ja4 = Some(event.ja4);
            request.ip = event.ip;
            request.ua = event.ua.as_deref();
            request.path = event.path.as_deref();
            black_box(scorer.score(&request));
        }
    });
}

fn assert_within(totals: &[u64], budget: impl Fn(f64, u64) -> f64) {
    assert_eq!(totals.len(), BUDGETS.len());
    let rows = BUDGETS.iter().zip(totals).map(|((name, items, allocations, instructions), total)| {
        (name, *total as f64 / *items as f64, budget(*allocations, *instructions))
    });
    let rows: Vec<_> = rows.collect();
    assert!(rows.iter().all(|(_, cost, budget)| cost <= budget), "cost and budget: {rows:#?}");
}

/// Callgrind counts only within this, and writes a file each time that it returns.
#[inline(never)]
fn counted_by_callgrind(work: &mut dyn FnMut()) {
    work();
    black_box(());
}

#[test]
fn allocations_stay_within_their_budgets() {
    let mut totals = Vec::new();
    hot_paths(|work| totals.push(allocation_counter::measure(|| counted_by_callgrind(work)).count_total));
    assert_within(&totals, |allocations, _| allocations);
}

#[test]
fn instructions_stay_within_their_budgets() {
    let scratch = tempfile::tempdir().unwrap();
    let mut valgrind = Command::new("valgrind");
    valgrind.current_dir(scratch.path()).args(["--tool=callgrind", "--callgrind-out-file=counts"]);
    valgrind.args(["--toggle-collect=costs::counted_by_callgrind", "--dump-after=costs::counted_by_callgrind"]);
    let ran = valgrind.arg(std::env::current_exe().unwrap()).arg("allocations").output().expect("valgrind is needed");
    let total = |number| {
        let counts = fs::read_to_string(scratch.path().join(format!("counts.{number}")));
        let counts = counts.unwrap_or_else(|_| panic!("{}", String::from_utf8_lossy(&ran.stderr)));
        counts.lines().find_map(|line| line.strip_prefix("totals: ")?.parse().ok()).filter(|total| *total > 0).unwrap()
    };
    let totals: Vec<u64> = (1..=BUDGETS.len()).map(total).collect();
    // They were set on x86-64.
    assert_within(&totals, |_, instructions| {
        instructions as f64 * if cfg!(target_arch = "x86_64") { 1.0 } else { 2.0 }
    });
}
