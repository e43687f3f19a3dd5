//! Whorl's benchmarks. `scripts/bench` builds and runs them; nothing else should run beside them.

#![forbid(unsafe_code)]

mod analyze;
mod dashboard;
mod edge;
mod flood;
mod hub;
mod lookup;
mod samples;
mod usage;
mod verdict;

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;
use clap::{Parser, Subcommand};
use whorl_schemas::Timestamp;
use whorl_traffic::Workload;

#[derive(Parser)]
#[command(about)]
struct Cli {
    /// The benchmark to run [default: all]
    #[command(subcommand)]
    only: Option<Benchmark>,
    #[arg(long, global = true, default_value_t = 10_000_000)]
    events: u64,
    #[arg(long, global = true, default_value_t = 1_000_000)]
    fingerprints: u64,
    #[arg(long, global = true, default_value_t = 1)]
    seed: u64,
}

#[derive(Clone, Copy, PartialEq, Subcommand)]
enum Benchmark {
    /// `whorl analyze` on a file of JSON lines
    Analyze,
    /// `whorl up`: freshness when idle, then throughput
    Up,
    /// `whorl combine` and `whorl publish` with Kafka and ClickHouse: the same
    Services,
    /// The dashboard's calls to `whorl up`
    Dashboard,
    /// Lookups in a snapshot
    Lookup,
    /// Whole verdicts, on the demo's traffic
    Verdict,
    /// `whorl edge` beside nginx
    Edge,
    /// 20 million one-off fingerprints through `whorl up`
    Flood,
    /// Known traffic through every service while they are killed, frozen and restarted. Not among "all"
    Faults {
        #[arg(default_value_t = 200)]
        count: usize,
    },
    /// Only write a sample of every stored format into the next folder of cli/tests/stored/
    Samples { number: u32 },
    /// Only write the workload to standard output
    Generate,
}

fn main() -> Result<()> {
    let cli = Cli::parse();
    // Forty-five minutes, so that none of it leaves a hub's window during the run.
    let (seconds, now) = (2700, (Timestamp::now().as_millis() / 1000) as i64);
    let workload = Workload {
        seed: cli.seed,
        events: cli.events,
        fingerprints: cli.fingerprints,
        start: now - i64::from(seconds),
        seconds,
    };
    if cli.only == Some(Benchmark::Generate) {
        return write_lines(&workload, io::stdout().lock());
    }
    if let Some(Benchmark::Samples { number }) = cli.only {
        return samples::run(&whorl_testbed::checkout().join(format!("cli/tests/stored/{number}")));
    }
    let wanted = |benchmark| cli.only.is_none_or(|only| only == benchmark);
    if let Some(Benchmark::Faults { count }) = cli.only {
        println!("{}", whorl_faults::run(whorl(&[])?.get_program().as_ref(), cli.seed, count));
    }
    if wanted(Benchmark::Verdict) {
        verdict::run(cli.seed)?;
    }
    if wanted(Benchmark::Edge) {
        edge::run()?;
    }
    if wanted(Benchmark::Flood) {
        flood::run()?;
    }
    if matches!(cli.only, Some(Benchmark::Faults { .. } | Benchmark::Verdict | Benchmark::Edge | Benchmark::Flood)) {
        return Ok(());
    }
    let scratch = tempfile::tempdir()?;
    let bench = Bench { log: scratch.path().join("events.jsonl"), scratch: scratch.path().into(), workload };
    let log = std::fs::File::create(&bench.log)?;
    write_lines(&bench.workload, &log)?;
    log.sync_all()?;
    println!(
        "{} events over {} fingerprints, {} bytes each",
        cli.events,
        cli.fingerprints,
        log.metadata()?.len() / cli.events
    );

    if wanted(Benchmark::Analyze) {
        analyze::run(&bench)?;
    }
    if wanted(Benchmark::Lookup) {
        lookup::run(&bench)?;
    }
    if wanted(Benchmark::Up) {
        hub::run_up(&bench)?;
    }
    if wanted(Benchmark::Dashboard) {
        dashboard::run(&bench)?;
    }
    if wanted(Benchmark::Services) {
        hub::run_services(&bench)?;
    }
    Ok(())
}

struct Bench {
    workload: Workload,
    log: PathBuf,
    scratch: PathBuf,
}

/// The `whorl` that was built with this program.
fn whorl(args: &[&str]) -> Result<Command> {
    let mut command = Command::new(std::env::current_exe()?.with_file_name("../whorl"));
    command.env_clear().args(args);
    Ok(command)
}

fn write_lines(workload: &Workload, out: impl Write) -> Result<()> {
    let (mut out, mut line) = (BufWriter::with_capacity(1 << 20, out), Vec::new());
    for request in workload.requests() {
        line.clear();
        request.write_line(&mut line);
        out.write_all(&line)?;
    }
    Ok(out.flush()?)
}
