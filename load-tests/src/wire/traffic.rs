//! Requests by the hour, and the real code that sends, counts and scores them.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use whorl_aggregator_core::{Combiner, HashKey, Step, Window};
use whorl_client::Sampler;
use whorl_ingest::{Blocks, Pace, Reading, Report, unpack};
use whorl_load_tests::event_of;
use whorl_schemas::span::Span;
use whorl_schemas::wire::{ChunkWriter, SkipCounts};
use whorl_schemas::{Action, Event, Request, Timestamp};
use whorl_scorer::{Attack, Options, Scorer, Verdict};
use whorl_snapshot::Snapshot;
use whorl_traffic::{Demo, Workload};

use super::errors::Rating;

/// The requests a second of the one thread of an edge that gets the workload.
const RATE: u64 = 10_000;
/// What that thread sends at a time.
pub(super) const BATCH: usize = RATE as usize / 4;
const HOUR_MILLIS: u64 = 3_600_000;
/// The start of an hour.
const START: i64 = 1_767_225_600;

pub(super) struct Traffic {
    pub(super) hours: Vec<Hour>,
    pub(super) scorer: Scorer,
    /// A small site's fingerprints are all rare, and would go whole. So to its sampler, each hour is one minute.
    is_small: bool,
}

pub(super) struct Hour {
    pub(super) events: Vec<Event<'static>>,
    pub(super) end: Timestamp,
    /// Of all the events.
    pub(super) exact: Snapshot,
    /// What each event gets with that snapshot.
    pub(super) ratings: Vec<Rating>,
}

impl Traffic {
    pub(super) fn of_workload(workload: Workload) -> Result<Self> {
        let seconds = workload.events.div_ceil(RATE) as u32;
        let mut stream = Workload { start: START, seconds, ..workload }.stream();
        Self::new(std::iter::from_fn(|| Some(event_of(stream.draw()?).into_owned())).collect(), false)
    }

    pub(super) fn of_demo(seed: u64) -> Result<Self> {
        let demo = Demo::new(seed, START + 3600);
        let mut lines = Vec::new();
        (START..START + 3600).flat_map(|second| demo.second(second)).for_each(|it| it.write_line(&mut lines));
        Self::read(&lines[..])
    }

    pub(super) fn of_log(path: &Path) -> Result<Self> {
        let read = || Self::read(unpack(File::open(path)?)?);
        read().with_context(|| path.display().to_string())
    }

    fn read(source: impl Read) -> Result<Self> {
        let mut events = Vec::new();
        for block in Blocks::new(source, Pace::Full, &Reading::default()) {
            block?.decode_requests(&mut Report::default(), |event, _| events.push(event.clone().into_owned()));
        }
        events.retain(|event| event.ts.is_some());
        ensure!(!events.is_empty(), "it has no request with a time");
        ensure!(events.iter().all(|event| event.weight.get() == 1), "it has been sampled already");
        events.sort_by_key(|event| event.ts);
        Self::new(events, true)
    }

    fn new(events: Vec<Event<'static>>, is_small: bool) -> Result<Self> {
        let mut scorer = Scorer::open(Options::default())?;
        let mut by_hour: BTreeMap<u64, Vec<_>> = BTreeMap::new();
        for mut event in events {
            event.edge = Some("edge-443".into());
            event.heuristic = event.heuristic.or_else(|| Some(verdict(&mut scorer, &event, None).is_by_heuristics()));
            by_hour.entry(event.ts.unwrap_or_default().as_millis() / HOUR_MILLIS).or_default().push(event);
        }
        let hours = by_hour.into_iter().map(|(hour, events)| {
            let end = Timestamp::from_millis((hour + 1) * HOUR_MILLIS - 1);
            let exact = count(&events, end)?;
            let ratings = events.iter().map(|event| Rating::of(&verdict(&mut scorer, event, Some(&exact)))).collect();
            Ok(Hour { events, end, exact, ratings })
        });
        Ok(Self { hours: hours.collect::<Result<_>>()?, scorer, is_small })
    }

    pub(super) fn requests(&self) -> usize {
        self.hours.iter().map(|hour| hour.events.len()).sum()
    }

    /// The event as an edge would make it, if `sampler` picks it.
    pub(super) fn pick(
        &self,
        sampler: &mut Sampler,
        scorer: &mut Scorer,
        event: &Event<'static>,
        hour: &Hour,
    ) -> Option<Event<'static>> {
        let now = event.ts.filter(|_| !self.is_small).unwrap_or(hour.end);
        let pick = sampler.pick(event.ja4, event.ip, Action::Allow, now)?;
        let mut picked = event.clone();
        picked.weight = pick.weight;
        picked.sample_weight = pick.sample_weight;
        if pick.sample_weight > 0 {
            picked.request_id = Some(whorl_client::new_batch_key()[..16].to_owned().into());
            verdict(scorer, event, Some(&hour.exact)).record_in(&mut picked);
            picked.heuristic = event.heuristic;
        }
        Some(picked)
    }
}

pub(super) fn verdict<'a>(scorer: &'a mut Scorer, event: &Event<'_>, snapshot: Option<&Snapshot>) -> Verdict<'a> {
    scorer.score_inspected(&Request::from(event), snapshot, Attack::default())
}

pub(super) fn key() -> HashKey {
    HashKey::new("a benchmark's key")
}

/// The snapshot that a hub would have at `end`.
pub(super) fn count(events: &[Event<'_>], end: Timestamp) -> Result<Snapshot> {
    let key = key();
    let mut combiner = Combiner::new(key.clone(), 1, false);
    let mut window = Window::new(Span::at(end), false);
    events.iter().for_each(|event| combiner.add(event, end));
    for message in combiner.drain() {
        window.merge(&message, key.id())?;
    }
    Ok(Step::of(&mut window, end.as_millis(), end).after(None, None)?.snapshot)
}

/// The body of the request that takes these events to a hub.
pub(super) fn body_of(events: &[Event<'_>]) -> Result<Vec<u8>> {
    let mut chunk = ChunkWriter::default();
    events.iter().for_each(|event| chunk.push(event));
    Ok(zstd::bulk::compress(&chunk.finish(None, Timestamp::default(), &SkipCounts::default()), 1)?)
}
