use anyhow::{Result, ensure};
use whorl_snapshot::Snapshot;

use crate::usage::Usage;
use crate::{Bench, whorl};

const RUNS: usize = 3;

pub(crate) fn run(bench: &Bench) -> Result<()> {
    let plain = || Usage::of_command(whorl(&["analyze", "--format", "json"])?.arg(&bench.log));
    for (name, once) in [("analyze", &plain as &dyn Fn() -> Result<Usage>), ("analyze --snapshot", &|| analyze(bench))]
    {
        let mut runs = (0..RUNS).map(|_| once()).collect::<Result<Vec<_>>>()?;
        runs.sort_by_key(|usage| usage.cpu);
        runs[RUNS / 2].print(&format!("{name}, median of {RUNS}"), bench.workload.events);
    }
    check(&Snapshot::open(bench.scratch.join("analyzed"))?, bench, 0)?;
    Ok(())
}

/// Prints every signal as JSON, and leaves the snapshot `analyzed` in the scratch folder.
pub(crate) fn analyze(bench: &Bench) -> Result<Usage> {
    let mut command = whorl(&["analyze", "--format", "json", "--snapshot"])?;
    Usage::of_command(command.arg(bench.scratch.join("analyzed")).arg(&bench.log))
}

/// A figure counts only if the answer is right. `probes` are further fingerprints, with one event each.
pub(crate) fn check(snapshot: &Snapshot, bench: &Bench, probes: u64) -> Result<()> {
    let found = (snapshot.iter().map(|signals| signals.reqs_1h).sum(), snapshot.len() as u64);
    let expected = (bench.workload.events + probes, bench.workload.fingerprints + probes);
    ensure!(found == expected, "counted {found:?} events and fingerprints, not {expected:?}");
    Ok(())
}
