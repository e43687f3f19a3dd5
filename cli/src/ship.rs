use std::io;
use std::path::{self, Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::builder::BoolishValueParser;
use indicatif::ProgressBar;
use whorl_client::Hub;
use whorl_ingest::{Follower, Pace, Reading, Report, Shipper, admit_skew, is_rotation_of};
use whorl_schemas::Timestamp;
use whorl_schemas::wire::Reason;

use crate::access::TrustFlags;
use crate::input::{Input, progress_bar};
use crate::reading::ReadFlags;
use crate::serve::Service;
use crate::{flags, output};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Logs or packet captures: plain, gzip or zstd. `-` is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The hub
    #[arg(long, env = "WHORL_TO", hide_env_values = true, value_name = "URL", value_parser = Hub::new)]
    to: Hub,
    #[command(flatten)]
    trust: TrustFlags,
    /// Go on sending what is added to the files, through rotation, and wait for the hub for as long as it is away
    #[arg(long, short, env = "WHORL_FOLLOW", value_parser = BoolishValueParser::new(), conflicts_with = "shift_to_now")]
    follow: bool,
    /// The folder in which --follow notes how far it has come [default: ~/.local/state/whorl]
    #[arg(long, env = "WHORL_CHECKPOINT", value_name = "DIR")]
    checkpoint: Option<PathBuf>,
    /// Move all times by whole minutes, so that the newest event falls in this minute
    #[arg(long)]
    shift_to_now: bool,
    /// How long to go on trying while the hub is away
    #[arg(long, env = "WHORL_RETRY_FOR", default_value = "30s", value_name = "DURATION", value_parser = flags::duration)]
    retry_for: Duration,
    #[command(flatten)]
    read: ReadFlags,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let reading = args.read.reading()?;
    // A pipe is followed by reading it to its end.
    if args.follow && args.files != [Path::new("-")] {
        return follow(args, &reading);
    }
    let mut inputs = Input::all(&args.files)?;
    let mut shipper =
        Shipper::new(args.trust.connect(&args.to)?, if args.follow { Duration::MAX } else { args.retry_for });
    if args.shift_to_now
        && let Some(newest) = newest_time(&mut inputs, &reading)?
    {
        shipper.shift(newest, Timestamp::now());
    }
    let mut errors = Vec::new();
    let sent = send_all(&inputs, &reading, &mut shipper, &mut errors);
    errors.extend(sent.err());

    let receipt = shipper.receipt();
    output::write_json(&mut io::stdout(), receipt)?;
    let help_if_old = if args.shift_to_now {
        "a hub takes one hour; for a longer log, use `whorl analyze FILE --report FILE.html`"
    } else {
        "to replay an old log, give --shift-to-now, or start the hub with --at"
    };
    for (reason, help) in
        [(Reason::TooOld, help_if_old), (Reason::InTheFuture, "check the clocks and the log's time zone")]
    {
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

fn follow(args: &Args, reading: &Reading) -> Result<()> {
    let folder =
        args.checkpoint.clone().or_else(flags::state_folder).context("no home folder\n  help: give --checkpoint")?;
    let paths = args.files.iter().map(path::absolute).collect::<io::Result<Vec<_>>>()?;
    for (path, given) in paths.iter().zip(&args.files) {
        let name = given.display();
        let is_stream = given == Path::new("-") || path.exists() && !path.is_file();
        ensure!(!is_stream, "{name} is not a file\n  help: name the logs themselves, or `-` alone for a pipe");
        let real = |path: &PathBuf| path.canonicalize().unwrap_or_else(|_| path.clone());
        if let Some(log) = paths.iter().find(|log| *log != path && real(log) == real(path)) {
            bail!("{name} is the same file as {}, and would count twice\n  help: follow only one", log.display());
        }
        if let Some(log) = paths.iter().find(|log| is_rotation_of(path, log) || is_rotation_of(&real(path), &real(log)))
        {
            bail!("{name} is a rotation of {}, and would count twice\n  help: follow only that", log.display());
        }
    }
    // Every checkpoint is safe at any moment, so a signal need not wait for anything.
    let mut service = Service::new()?;
    for path in &paths {
        let follower = Follower::new(path, reading, args.trust.connect(&args.to)?, &folder)?;
        service.spawn_thread(move || Err(follower.run().into()));
    }
    service.run()
}

/// A bad input adds to `errors`, and the others are still sent. Trouble with the hub ends it all.
fn send_all(inputs: &[Input], reading: &Reading, shipper: &mut Shipper, errors: &mut Vec<anyhow::Error>) -> Result<()> {
    let progress = progress_bar(inputs);
    for input in inputs {
        // What comes through a pipe may be live, and must not wait for a batch to fill.
        let pace = if input.length.is_none() { Pace::Prompt } else { Pace::Full };
        let mut report = Report::default();
        let mut read = Ok(());
        for block in input.blocks(pace, reading, &progress)? {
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

fn newest_time(inputs: &mut [Input], reading: &Reading) -> Result<Option<Timestamp>> {
    let mut newest = None;
    let now = Timestamp::now();
    for input in inputs {
        input.make_repeatable().with_context(|| input.name.clone())?;
        // The second reading reports what is wrong with the input.
        for block in input.blocks(Pace::Full, reading, &ProgressBar::hidden())?.flatten() {
            block.decode(&mut Report::default(), |event| {
                newest = newest.max(event.ts.filter(|time| admit_skew(*time, now).is_ok()));
                Ok(())
            });
        }
    }
    Ok(newest)
}
