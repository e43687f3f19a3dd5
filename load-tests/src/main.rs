//! Whorl's benchmarks. `scripts/bench` builds and runs them; nothing else should run beside them.

#![forbid(unsafe_code)]

mod compare;
mod dashboard;
mod edge;
mod flood;
mod hour;
mod relay;
mod samples;
mod scale;
mod shards;
mod wire;

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use anyhow::Result;
use clap::{Parser, Subcommand};
use whorl_load_tests::whorl;
use whorl_schemas::Timestamp;
use whorl_traffic::{Layout, Workload};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Parser)]
#[command(about)]
struct Cli {
    #[command(subcommand)]
    benchmark: Benchmark,
    #[arg(long, global = true, default_value_t = 10_000_000)]
    events: u64,
    /// [default: 300,000 beside ClickHouse, otherwise 1 million]
    #[arg(long, global = true)]
    fingerprints: Option<u64>,
    #[arg(long, global = true, default_value_t = 1)]
    seed: u64,
}

#[derive(Subcommand)]
enum Benchmark {
    /// `analyze`, the combiner, a generation and the whole pipeline, each beside ClickHouse
    Clickhouse {
        /// [default: all]
        only: Vec<compare::Job>,
    },
    /// `whorl edge` beside nginx, beside one greedy address, and through restarts
    Edge {
        /// [default: all]
        only: Vec<edge::Part>,
    },
    /// `whorl up` with so many million fingerprints, at ten events each
    Scale {
        #[arg(default_values_t = [1.0, 3.0, 10.0])]
        millions: Vec<f64>,
    },
    /// The services through a whole hour of traffic and then live: memory, freshness, bandwidth and a restart
    Hour {
        /// Events a second
        #[arg(default_value_t = 100_000)]
        rate: u64,
    },
    /// Ranking on two threads, and in several processes
    Shards {
        /// [default: all]
        only: Vec<shards::Part>,
    },
    /// The dashboard's calls to `whorl up`
    Dashboard,
    /// 20 million one-off fingerprints through `whorl up`
    Flood,
    /// Known traffic through every service while they are killed, frozen and restarted
    Faults {
        #[arg(default_value_t = 200)]
        count: usize,
    },
    /// What sampling and combining at an edge save, and what they do to the signals
    Wire {
        /// Logs in any known format [default: a 25th of the workload, and the demo]
        logs: Vec<PathBuf>,
    },
    /// Only write a sample of every stored format into the next folder of cli/tests/stored/
    Samples { number: u32 },
    /// Only write the workload to standard output
    Generate {
        #[arg(default_value = "own", value_parser = ["own", "combined", "cloudflare"])]
        layout: String,
    },
}

fn main() -> Result<()> {
    let Cli { benchmark, events, fingerprints, seed } = Cli::parse();
    // Thirty minutes, so that none of it leaves a hub's window during the run.
    let seconds = 1800;
    let start = (Timestamp::now().as_millis() / 60_000 * 60) as i64 - 1800;
    let workload = |usually| Workload { seed, events, fingerprints: fingerprints.unwrap_or(usually), start, seconds };
    match benchmark {
        Benchmark::Clickhouse { only } => compare::run(&Bench::new(workload(300_000))?, &only),
        Benchmark::Edge { only } => edge::run(&only),
        Benchmark::Scale { millions } => scale::run(workload(0), &millions),
        Benchmark::Hour { rate } => hour::run(seed, rate, workload(1_000_000).fingerprints),
        Benchmark::Shards { only } => shards::run(workload(1_000_000), &only),
        Benchmark::Dashboard => dashboard::run(&Bench::new(workload(1_000_000))?),
        Benchmark::Flood => flood::run(),
        Benchmark::Faults { count } => {
            println!("{}", whorl_faults::run(whorl(&[])?.get_program().as_ref(), seed, count));
            Ok(())
        }
        Benchmark::Wire { logs } => wire::run(Workload { events: events / 25, ..workload(10_000) }, &logs),
        Benchmark::Samples { number } => {
            samples::run(&whorl_testbed::checkout().join(format!("cli/tests/stored/{number}")))
        }
        Benchmark::Generate { layout } => {
            let layout = match &*layout {
                "combined" => Layout::Combined,
                "cloudflare" => Layout::Cloudflare,
                _ => Layout::Own,
            };
            write_lines(&workload(300_000), layout, io::stdout().lock())
        }
    }
}

/// A workload, and a file of it.
struct Bench {
    workload: Workload,
    log: PathBuf,
    scratch: tempfile::TempDir,
}

impl Bench {
    fn new(workload: Workload) -> Result<Self> {
        let scratch = tempfile::tempdir()?;
        let log = scratch.path().join("events.jsonl");
        let file = std::fs::File::create(&log)?;
        write_lines(&workload, Layout::Own, &file)?;
        file.sync_all()?;
        let Workload { events, fingerprints, .. } = workload;
        println!("{events} events over {fingerprints} fingerprints, {} bytes each", file.metadata()?.len() / events);
        Ok(Self { workload, log, scratch })
    }
}

fn write_lines(workload: &Workload, layout: Layout, out: impl Write) -> Result<()> {
    let mut out = BufWriter::with_capacity(1 << 20, out);
    workload.write(layout, &mut out)?;
    Ok(out.flush()?)
}
