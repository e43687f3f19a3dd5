use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, ensure};
use indicatif::HumanCount;
use whorl_aggregator::analysis::{Analysis, Outcome, Window};
use whorl_aggregator_core::HashKey;
use whorl_atomic_file::write_atomically;
use whorl_ingest::Pace;
use whorl_schemas::Timestamp;
use whorl_schemas::span::{Minute, Span};

use crate::input::{Input, progress_bar};
use crate::output::{self, Format};
use crate::reading::ReadFlags;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Logs or packet captures: plain, gzip or zstd. `-` is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The end of the window: RFC 3339 or Unix time [default: the newest event]
    #[arg(long, value_name = "TIME")]
    at: Option<Timestamp>,
    /// How far back to look: 30m, 24h, 7d or all. The signals' names end in it
    #[arg(long, default_value = "1h", value_name = "LENGTH")]
    window: Window,
    /// How the signals are printed
    #[arg(long, default_value = "table")]
    format: Format,
    /// Print only the N busiest fingerprints [default: 50 in a table, otherwise all]
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    /// Also write the signals as a snapshot file
    #[arg(long, value_name = "OUT")]
    snapshot: Option<PathBuf>,
    /// The key under which values are hashed. With a hub's key, large distinct counts equal the hub's
    #[arg(long, env = "WHORL_HASH_KEY", hide_env_values = true, default_value = "whorl", value_name = "SECRET")]
    hash_key: String,
    #[command(flatten)]
    read: ReadFlags,
}

/// What could be read is printed even if an input fails, but no snapshot is made of it.
pub(crate) fn run(args: &Args) -> Result<()> {
    ensure!(
        args.snapshot.is_none() || args.window == Window::HOUR,
        "a snapshot holds one hour, so --snapshot cannot go with --window {}\n  help: choose the hour with --at",
        args.window
    );
    let inputs = Input::all(&args.files)?;
    let reading = args.read.reading()?;
    let mut analysis = Analysis::new(HashKey::new(&args.hash_key), args.at, args.window);
    if args.snapshot.is_some() {
        analysis.keep_context();
    }
    let progress = progress_bar(&inputs);
    let mut errors = Vec::new();
    for input in &inputs {
        let (report, read) = analysis.add(input.blocks(Pace::Full, &reading, &progress)?);
        errors.extend(progress.suspend(|| input.conclude(&report, read, inputs.len() == 1)).err());
    }
    let outcome = analysis.finish(Timestamp::now())?;
    drop(progress);

    if outcome.inside > 0 {
        eprintln!("{}", summary(&outcome));
        if let Some(path) = args.snapshot.as_ref().filter(|_| errors.is_empty()) {
            write_atomically(path, &outcome.snapshot.to_bytes()?).with_context(|| path.display().to_string())?;
        }
        output::print_signals(&outcome.snapshot, args.format, args.limit, args.window)?;
    } else if let Some((span, extent)) = outcome.span.zip(outcome.extent) {
        let span = describe(span);
        let extent = describe(extent);
        errors.push(anyhow!(
            "no event is in the window {span}; the events run {extent}\n  help: choose another --at or --window"
        ));
    } else if errors.is_empty() {
        errors.push(anyhow!("no file holds a usable event"));
    }
    output::last_error(errors)
}

fn summary(outcome: &Outcome) -> String {
    let events = HumanCount(outcome.inside);
    let fingerprints = HumanCount(outcome.snapshot.len() as u64);
    let plural = |count| if count == 1 { "" } else { "s" };
    let mut summary =
        format!("{events} event{}, {fingerprints} fingerprint{}", plural(events.0), plural(fingerprints.0));
    if let Some(span) = outcome.span {
        summary += &format!(" in the window {}", describe(span));
    }
    if let Some(extent) = outcome.extent.filter(|_| outcome.outside > 0) {
        summary += &format!(
            "\n{} events fell outside it; the input runs {}\n  help: --window all covers everything, and --at moves the window",
            HumanCount(outcome.outside),
            describe(extent)
        );
    }
    if outcome.untimed > 0 {
        summary += &format!("\n{} events have no time, and were all counted", HumanCount(outcome.untimed));
    }
    if outcome.snapshot.is_simulated() {
        summary += "\nthis includes simulated traffic";
    }
    summary
}

fn describe(span: Span) -> String {
    format!("from {} to {}", span.oldest.start(), Minute(span.newest.0 + 1).start())
}
