//! How ranking grows with threads and with processes.

mod processes;
mod threads;
mod units;

use anyhow::Result;
use whorl_aggregator_core::{Combiner, Drained, HashKey, Sharding};
use whorl_load_tests::event_of;
use whorl_schemas::Timestamp;
use whorl_snapshot::Snapshot;
use whorl_traffic::Workload;

const KEY: &str = "a benchmark's key";

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(crate) enum Part {
    /// Merging on one thread, and on two
    Threads,
    /// A hub by itself, and with one, two and four rankers
    Processes,
    /// What each unit of a large deployment costs
    Units,
}

pub(crate) fn run(workload: Workload, only: &[Part]) -> Result<()> {
    let is_wanted = |part| only.is_empty() || only.contains(&part);
    if is_wanted(Part::Threads) {
        threads::run(workload)?;
    }
    if is_wanted(Part::Processes) {
        processes::run(workload)?;
    }
    if is_wanted(Part::Units) {
        units::run(workload)?;
    }
    Ok(())
}

fn key() -> HashKey {
    HashKey::new(KEY)
}

/// What one combiner writes of the workload, if it commits after so many events.
fn commits(workload: Workload, events_a_commit: usize, shards: Option<u32>) -> Vec<Drained> {
    let mut combiner = Combiner::new(key(), 1, false);
    let mut stream = workload.stream();
    let commit = |_| {
        for _ in 0..events_a_commit {
            let Some(event) = stream.draw().map(event_of) else { break };
            combiner.add(&event, event.ts.unwrap_or_default());
        }
        combiner.drain_by(shards.map(|count| Sharding::new(key().id(), count)))
    };
    (0..workload.events.div_ceil(events_a_commit as u64)).map(commit).collect()
}

/// The last second of the workload.
fn end_of(workload: Workload) -> Timestamp {
    Timestamp::from_unix(workload.start as u64 + u64::from(workload.seconds) - 1)
}

fn have_the_same_signals(one: &Snapshot, other: &Snapshot) -> bool {
    one.len() == other.len() && one.iter().all(|signals| other.get(&signals.ja4) == Some(signals))
}
