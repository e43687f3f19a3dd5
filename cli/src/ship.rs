use std::io;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use indicatif::ProgressBar;
use whorl_client::Hub;
use whorl_ingest::{Pace, Report, Shipper, admit_skew};
use whorl_schemas::Timestamp;
use whorl_schemas::wire::Reason;

use crate::input::{Input, progress_bar};
use crate::{flags, output};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Event files: plain, gzip or zstd. `-` is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The hub
    #[arg(long, env = "WHORL_TO", hide_env_values = true, value_name = "URL", value_parser = Hub::new)]
    to: Hub,
    /// Move all times by whole minutes, so that the newest event falls in this minute
    #[arg(long)]
    shift_to_now: bool,
    /// How long to go on trying while the hub is away
    #[arg(long, env = "WHORL_RETRY_FOR", default_value = "30s", value_name = "DURATION", value_parser = flags::duration)]
    retry_for: Duration,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let mut inputs = Input::all(&args.files)?;
    let mut shipper = Shipper::new(args.to.clone(), args.retry_for);
    if args.shift_to_now
        && let Some(newest) = newest_time(&mut inputs)?
    {
        shipper.shift(newest, Timestamp::now());
    }
    let mut errors = Vec::new();
    let sent = send_all(&inputs, &mut shipper, &mut errors);
    errors.extend(sent.err());

    let receipt = shipper.receipt();
    output::write_json(&mut io::stdout(), receipt)?;
    for (reason, help) in [
        (Reason::TooOld, "to replay an old log, give --shift-to-now, or start the hub with --at"),
        (Reason::InTheFuture, "check the clocks and the log's time zone"),
    ] {
        if let count @ 1.. = receipt.reasons.get(reason) {
            eprintln!(
                "warning: the hub skipped {count} events as {}: {}\n  help: {help}",
                reason.name(),
                reason.meaning()
            );
        }
    }
    if receipt.accepted == 0 && errors.is_empty() {
        errors.push(anyhow!("the hub accepted no event"));
    }
    output::last_error(errors)
}

/// A bad input adds to `errors`, and the others are still sent. Trouble with the hub ends it all.
fn send_all(inputs: &[Input], shipper: &mut Shipper, errors: &mut Vec<anyhow::Error>) -> Result<()> {
    let progress = progress_bar(inputs);
    for input in inputs {
        // What comes through a pipe may be live, and must not wait for a batch to fill.
        let pace = if input.length.is_none() { Pace::Prompt } else { Pace::Full };
        let (mut report, mut read) = (Report::default(), Ok(()));
        for block in input.blocks(pace, &progress)? {
            match block {
                Ok(block) => shipper.push(&block, &mut report)?,
                Err(error) => read = Err(error),
            }
            if pace == Pace::Prompt {
                shipper.flush()?;
            }
        }
        errors.extend(progress.suspend(|| input.conclude(&report, read, inputs.len() == 1)).err());
    }
    Ok(shipper.flush()?)
}

fn newest_time(inputs: &mut [Input]) -> Result<Option<Timestamp>> {
    let (mut newest, now) = (None, Timestamp::now());
    for input in inputs {
        input.make_repeatable().with_context(|| input.name.clone())?;
        // The second reading reports what is wrong with the input.
        for block in input.blocks(Pace::Full, &ProgressBar::hidden())?.flatten() {
            block.decode(&mut Report::default(), |event| {
                newest = newest.max(event.ts.filter(|time| admit_skew(*time, now).is_ok()));
                Ok(())
            });
        }
    }
    Ok(newest)
}
