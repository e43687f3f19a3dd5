//! The costs that size a large deployment: those of a shard's ranker, and those that stay with the hub's one thread.

use std::time::Duration;

use anyhow::{Result, ensure};
use whorl_aggregator_core::{Drained, Generation, Holding, ShardStep, Sharding, Step, Window};
use whorl_load_tests::Usage;
use whorl_schemas::span::Span;
use whorl_traffic::Workload;

use super::{commits, end_of, key};

const SHARDS: u32 = 128;
/// A combiner at 400,000 events a second, which commits every 400 ms.
const EVENTS_A_COMMIT: usize = 160_000;
const EVENTS_A_SECOND: u64 = 400_000;

pub(super) fn run(workload: Workload) -> Result<()> {
    let workload = Workload { seconds: workload.events.div_ceil(EVENTS_A_SECOND) as u32, ..workload };
    let commits = commits(workload, EVENTS_A_COMMIT, Some(SHARDS));
    let sharding = Sharding::new(key().id(), SHARDS);
    let span = Span::at(end_of(workload));
    let per_event = |amount: f64| amount / workload.events as f64;
    let samples: Vec<_> = commits.iter().flat_map(|commit| &commit.messages).collect();
    let bytes = |messages: &[&Vec<u8>]| messages.iter().map(|message| message.len()).sum::<usize>() as f64;

    let mut hub = Window::with_holding(Holding::NoKeys, span, false);
    let at_hub = merge(&mut hub, &samples)?;
    let at_shard = merge(&mut Window::with_holding(Holding::Shard(sharding, 0), span, false), &samples)?;
    let per_second = |amount: f64| amount / f64::from(workload.seconds);
    println!(
        "one combiner's samples, each second: {:.0} KB, {:.0} µs at the hub, {:.0} µs at each shard",
        per_second(bytes(&samples)) / 1e3,
        per_second(at_hub.as_secs_f64()) * 1e6,
        per_second(at_shard.as_secs_f64()) * 1e6
    );

    let mut shards: Vec<_> =
        (0..SHARDS).map(|it| Window::with_holding(Holding::Shard(sharding, it), span, false)).collect();
    let mut merging = Vec::new();
    let mut slice_bytes = 0.0;
    for (index, shard) in shards.iter_mut().enumerate() {
        let own: Vec<_> = commits.iter().flat_map(|commit: &Drained| &commit.by_shard[index]).collect();
        slice_bytes += bytes(&own);
        merging.push(merge(shard, &own)?.as_secs_f64());
    }
    let all = merging.iter().sum::<f64>();
    let busiest = merging.iter().copied().fold(0.0, f64::max) / all;
    println!(
        "slices: {:.0} bytes and {:.2} µs of merging for each event",
        per_event(slice_bytes),
        per_event(all) * 1e6
    );
    println!("the busiest of {SHARDS} shards has {:.1}% of that merging", 100.0 * busiest);

    // A tick can be no dearer than one in which every row changes.
    let mut last: Option<Generation> = None;
    for number in 1..=3 {
        let mut steps = Vec::new();
        let at_shards = Usage::cpu_of(|| {
            steps.extend(shards.iter_mut().map(|shard| ShardStep::of(shard, span, false)));
            Ok(())
        })?;
        let at_hub = Usage::cpu_of(|| {
            let step = Step::of_shards(&mut hub, steps, sharding, None, (number, end_of(workload)));
            last = Some(step.after(last.as_ref(), None)?);
            Ok(())
        })?;
        let keys = last.as_ref().map_or(0, |it| it.snapshot.len());
        println!(
            "tick {number}, with all {keys} fingerprints changed: {at_shards:.2?} at the shards, {at_hub:.2?} at the hub"
        );
        for (index, shard) in shards.iter_mut().enumerate() {
            merge(shard, &commits.iter().flat_map(|commit| &commit.by_shard[index]).collect::<Vec<_>>())?;
        }
    }
    Ok(())
}

/// A message at a time, as when there is no backlog.
fn merge(window: &mut Window, messages: &[&Vec<u8>]) -> Result<Duration> {
    let key = key().id();
    Usage::cpu_of(|| {
        ensure!(messages.iter().all(|message| window.merge(message, key).is_ok()), "a message was refused");
        Ok(())
    })
}
