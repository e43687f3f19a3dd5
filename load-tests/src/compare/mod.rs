//! Whorl beside a ClickHouse that does the same jobs, in CPU time of all processes. Each pair's answers are compared.

mod answers;
mod in_process;
mod logs;
mod peer;
mod whole_programs;

use std::fs::{self, File};
use std::time::Duration;

use anyhow::Result;
use whorl_traffic::Layout;

use self::peer::Peer;
use crate::Bench;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(crate) enum Job {
    Analyze,
    /// The combiner, and a generation
    Core,
    Pipeline,
}

pub(crate) fn run(bench: &Bench, only: &[Job]) -> Result<()> {
    let peer = Peer::start(bench)?;
    let is_wanted = |job| only.is_empty() || only.contains(&job);
    let rates = |job: &str, theirs: Duration, ours: Duration, goal: f64| {
        let [theirs, ours] = [theirs, ours].map(|cpu| bench.workload.events as f64 / cpu.as_secs_f64() / 1e6);
        let ratio = ours / theirs;
        println!("| {job}, million events a CPU-second | ClickHouse | {theirs:.2} | {ours:.2} | {ratio:.1} | {goal} |");
    };
    if is_wanted(Job::Analyze) {
        for (layout, title) in logs::ALL {
            let [theirs, ours] = analyze(bench, &peer, layout)?;
            rates(&format!("`analyze` on {title}"), theirs, ours, 3.0);
        }
    }
    if is_wanted(Job::Core) {
        let inserted = peer.insert_decoded()?;
        let ours = in_process::run(bench)?;
        let generation = peer.generation()?;
        answers::check_generation(&generation, &ours.snapshot)?;
        rates("Combiner", inserted, ours.combining, 5.0);
        let [theirs, whole, tick] =
            [generation.cpu, ours.first_generation, ours.mean_tick].map(|cpu| cpu.as_secs_f64() * 1e3);
        println!("| A whole generation, CPU-ms | ClickHouse | {theirs:.0} | {whole:.0} | {:.0} | 10 |", theirs / whole);
        println!(
            "| An incremental tick, CPU-ms | ClickHouse, in full | {theirs:.0} | {tick:.0} | {:.0} | |",
            theirs / tick
        );
    }
    if is_wanted(Job::Pipeline) {
        let inserted = peer.insert_json(bench)?;
        let generation = peer.generation()?;
        let (ours, snapshot) = whole_programs::pipeline(bench)?;
        answers::check_generation(&generation, &snapshot)?;
        rates("HTTP → Kafka → snapshot", inserted + generation.cpu, ours, 2.0);
    }
    Ok(())
}

/// The CPU time of ClickHouse, and of Whorl.
fn analyze(bench: &Bench, peer: &Peer, layout: Layout) -> Result<[Duration; 2]> {
    let other = bench.scratch.path().join("other.log");
    let log = if layout == Layout::Own { &bench.log } else { &other };
    let file = File::create(&other)?;
    if layout != Layout::Own {
        crate::write_lines(&bench.workload, layout, &file)?;
        file.sync_all()?;
    }
    println!("{layout:?}: {} bytes a line", fs::metadata(log)?.len() / bench.workload.events);
    let mut theirs = Duration::MAX;
    let mut ours = Duration::MAX;
    // The best of each, in turns, since a shared machine's speed drifts.
    for threads in [1, 2, 1] {
        let (cpu, expected) = peer.analyze(&logs::rows(layout, log), threads)?;
        let (our_cpu, found) = whole_programs::analyze(bench, log, threads)?;
        answers::check_signals(&expected, &found)?;
        theirs = theirs.min(cpu);
        ours = ours.min(our_cpu);
    }
    fs::remove_file(&other)?;
    Ok([theirs, ours])
}
