//! The same slices, merged by one thread and by two.

use std::time::Instant;

use anyhow::{Result, ensure};
use whorl_aggregator_core::{BATCH_BYTES, Step, Window};
use whorl_load_tests::Usage;
use whorl_schemas::span::Span;
use whorl_snapshot::Snapshot;
use whorl_traffic::Workload;

use super::{commits, end_of, have_the_same_signals, key};

const ROUNDS: usize = 7;
/// What 100,000 events a second leave for one commit.
const EVENTS_A_COMMIT: usize = 40_000;

struct Run {
    seconds: f64,
    cpu_seconds: f64,
    snapshot: Snapshot,
}

pub(super) fn run(workload: Workload) -> Result<()> {
    let messages: Vec<_> = commits(workload, EVENTS_A_COMMIT, None).into_iter().flat_map(|it| it.messages).collect();
    let mut rounds = Vec::new();
    for _ in 0..ROUNDS {
        let one = merge(workload, &messages, 1)?;
        let two = merge(workload, &messages, 2)?;
        ensure!(have_the_same_signals(&one.snapshot, &two.snapshot), "two threads gave other signals");
        rounds.push([one.seconds, two.seconds, one.seconds / two.seconds, two.cpu_seconds / one.cpu_seconds]);
    }
    let [one, two, gain, cpu] = std::array::from_fn(|column| {
        let mut values: Vec<_> = rounds.iter().map(|round| round[column]).collect();
        values.sort_by(f64::total_cmp);
        values
    });
    let rate = |seconds: &[f64]| workload.events as f64 / seconds[ROUNDS / 2] / 1e6;
    println!("merging: {:.2} M events a second on one thread, and {:.2} M on two", rate(&one), rate(&two));
    let [least, median, most] = [0, ROUNDS / 2, ROUNDS - 1].map(|at| gain[at]);
    println!("{median:.2} times as quick ({least:.2} to {most:.2}), for {:.2} times the CPU", cpu[ROUNDS / 2]);
    Ok(())
}

/// In batches, as a hub that has fallen behind does.
fn merge(workload: Workload, messages: &[Vec<u8>], threads: usize) -> Result<Run> {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build()?;
    let mut window = Window::new(Span::at(end_of(workload)), false);
    let mean_bytes = messages.iter().map(Vec::len).sum::<usize>() / messages.len();
    let key = key().id();
    let started = Instant::now();
    let cpu = Usage::cpu_of(|| {
        for batch in messages.chunks(BATCH_BYTES.div_ceil(mean_bytes)) {
            ensure!(pool.install(|| window.merge_all(batch, key)).errors.is_empty(), "a message was refused");
        }
        Ok(())
    })?;
    let seconds = started.elapsed().as_secs_f64();
    let snapshot = Step::of(&mut window, 1, end_of(workload)).after(None, None)?.snapshot;
    Ok(Run { seconds, cpu_seconds: cpu.as_secs_f64(), snapshot })
}
