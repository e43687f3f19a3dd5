//! The combiner and the ranker by themselves.

use std::time::Duration;

use anyhow::Result;
use whorl_aggregator_core::Step;
use whorl_aggregator_core::{Combiner, HashKey, Window};
use whorl_load_tests::{Usage, event_of};
use whorl_schemas::Timestamp;
use whorl_schemas::span::{Clock, Span};
use whorl_schemas::wire::{Chunk, ChunkWriter, SkipCounts};
use whorl_snapshot::Snapshot;
use whorl_traffic::{Stream, Workload};

use crate::Bench;

const EVENTS_A_CHUNK: u64 = 2000;
/// What 100,000 events a second leave for one commit.
const EVENTS_A_COMMIT: u64 = 40_000;
const TICKS: u32 = 60;

pub(super) struct Outcome {
    pub(super) combining: Duration,
    pub(super) first_generation: Duration,
    pub(super) mean_tick: Duration,
    pub(super) snapshot: Snapshot,
}

pub(super) fn run(bench: &Bench) -> Result<Outcome> {
    let key = HashKey::new("a benchmark's key");
    let workload = bench.workload;
    let hour_end = Timestamp::from_unix(workload.start as u64 + 3599);
    let mut combiner = Combiner::new(key.clone(), 1, false);
    let mut window = Window::new(Span::at(hour_end), false);
    let mut stream = workload.stream();
    let mut combining = Duration::ZERO;
    let mut merging = Duration::ZERO;
    let merge = |window: &mut Window, messages: &[Vec<u8>]| {
        Ok(messages.iter().try_for_each(|message| window.merge(message, key.id()).map(drop))?)
    };
    for _ in 0..workload.events.div_ceil(EVENTS_A_COMMIT) {
        let (cpu, messages) = combine(&mut combiner, &mut stream, EVENTS_A_COMMIT)?;
        combining += cpu;
        merging += Usage::cpu_of(|| merge(&mut window, &messages))?;
    }
    let mut generation = None;
    let first = Usage::cpu_of(|| Ok(_ = generation.insert(Step::of(&mut window, 1, hour_end).after(None, None)?)))?;
    println!("Whorl's ranker from nothing: {merging:.2?} to merge every slice, {first:.2?} for the first generation");

    // The first two minutes leave the window and come again as the newest, which leaves the answers as they were.
    let mut stream = Workload { start: workload.start + 3600, ..workload }.stream();
    let mut ticks = Vec::new();
    let mut drawn = 0;
    for tick in 1..=TICKS {
        let due = (workload.events * u64::from(2 * tick)).div_ceil(workload.seconds.into());
        let (_, messages) = combine(&mut combiner, &mut stream, due - std::mem::replace(&mut drawn, due))?;
        let now = Timestamp::from_millis(hour_end.as_millis() + u64::from(2000 * tick));
        ticks.push(Usage::cpu_of(|| {
            merge(&mut window, &messages)?;
            generation = Some(Step::of(&mut window, 1 + u64::from(tick), now).after(generation.as_ref(), None)?);
            Ok(())
        })?);
    }
    println!("Whorl's longest tick: {:.2?}", ticks.iter().max().copied().unwrap_or_default());
    let snapshot = generation.expect("one was made above").snapshot;
    Ok(Outcome { combining, first_generation: first, mean_tick: ticks.iter().sum::<Duration>() / TICKS, snapshot })
}

/// The CPU time from decoded events to the messages of one commit, and those.
fn combine(combiner: &mut Combiner, stream: &mut Stream, events: u64) -> Result<(Duration, Vec<Vec<u8>>)> {
    let mut cpu = Duration::ZERO;
    let mut messages = Vec::new();
    for first in (0..events).step_by(EVENTS_A_CHUNK as usize) {
        let mut writer = ChunkWriter::default();
        for _ in first..events.min(first + EVENTS_A_CHUNK) {
            stream.draw().into_iter().for_each(|drawn| writer.push(&event_of(drawn)));
        }
        let bytes = writer.finish(None, Timestamp::now(), &SkipCounts::default());
        let chunk = Chunk::decode(&bytes)?;
        cpu += Usage::cpu_of(|| {
            combiner.add_chunk(&chunk, Clock::Wall);
            Ok(())
        })?;
    }
    cpu += Usage::cpu_of(|| {
        messages = combiner.drain();
        Ok(())
    })?;
    Ok((cpu, messages))
}
