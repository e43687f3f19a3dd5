use std::collections::BTreeMap;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use indicatif::{HumanCount, ProgressBar};
use whorl_ingest::{Extras, Pace, Report};
use whorl_networks::Locator;
use whorl_protect::Replay;
use whorl_schemas::{Event, ProtectMode, Sources};
use whorl_scorer::internal::PROTECTION_RULE;
use whorl_scorer::{Action, Dns, Options, Scorer, Verdict};

use crate::input::{Input, progress_bar};
use crate::protect::{self, ProtectFlags};
use crate::reading::ReadFlags;
use crate::warnings::{self, Told};
use crate::{flags, lists, output};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Requests, or logs in any known format. `-` is standard input
    #[arg(default_value = "-", value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Print each request's event with its verdict and features, for `whorl ship -` or for training
    #[arg(long)]
    events: bool,
    #[command(flatten)]
    protect: ProtectFlags,
    #[command(flatten)]
    scorer: ScorerFlags,
    #[command(flatten)]
    read: ReadFlags,
}

#[derive(clap::Args)]
pub(crate) struct ScorerFlags {
    /// A snapshot file, or a folder that `whorl pull` fills
    #[arg(long, env = "WHORL_SNAPSHOT", value_name = "PATH")]
    snapshot: Option<PathBuf>,
    /// A snapshot that was made this long before a request is not used for it
    #[arg(long, env = "WHORL_MAX_SNAPSHOT_AGE", default_value = "10m", value_name = "DURATION", value_parser = flags::duration)]
    max_snapshot_age: Duration,
    /// A rules file
    #[arg(long, env = "WHORL_RULES", value_name = "FILE")]
    pub(crate) rules: Option<PathBuf>,
    /// A CatBoost .cbm file [default: the starter model]
    #[arg(long, env = "WHORL_MODEL", value_name = "FILE")]
    model: Option<PathBuf>,
    /// A model that scores beside it, to count how it differs. May be repeated
    #[arg(long, env = "WHORL_SHADOW_MODEL", value_name = "FILE")]
    shadow_model: Vec<PathBuf>,
    /// A TensorFlow Lite file for the attack score [default: the built-in one]
    #[arg(long, env = "WHORL_ATTACK_MODEL", value_name = "FILE")]
    attack_model: Option<PathBuf>,
    /// A file of more bots, or of addresses and keys for known ones
    #[arg(long, env = "WHORL_BOTS", value_name = "FILE")]
    bots: Option<PathBuf>,
    /// A file of browsers' handshakes, which adds to the built-in ones. `whorl browsers renew` writes one
    #[arg(long, env = "WHORL_BROWSERS", value_name = "FILE")]
    browsers: Option<PathBuf>,
    /// Verify bots by reverse DNS: `system`, a server's address, or `off` [default: system; off for `score`]
    #[arg(long, env = "WHORL_DNS", value_name = "SERVER", value_parser = dns)]
    pub(crate) dns: Option<Dns>,
}

impl ScorerFlags {
    pub(crate) fn options(&self) -> Options {
        let mut options = Options::default();
        options.snapshot = self.snapshot.clone();
        options.max_snapshot_age = self.max_snapshot_age;
        options.model = self.model.clone();
        options.shadow_models = self.shadow_model.clone();
        options.rules = self.rules.clone();
        options.bots = self.bots.clone();
        options.browsers = self.browsers.clone();
        options.dns = self.dns.unwrap_or(Dns::Off);
        options.attack_model = self.attack_model.clone();
        options
    }
}

fn dns(text: &str) -> Result<Dns, &'static str> {
    match text {
        "off" => Ok(Dns::Off),
        "system" => Ok(Dns::System),
        _ => (text.parse().or_else(|_| text.parse().map(|ip: IpAddr| SocketAddr::new(ip, 53))).map(Dns::Server))
            .map_err(|_| "expected off, system, or an address such as 127.0.0.1:53"),
    }
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let inputs = Input::all(&args.files)?;
    let reading = args.read.reading()?;
    let scorer = Scorer::open(args.scorer.options())?;
    lists::download_once(&scorer).iter().for_each(|trouble| eprintln!("warning: not taken into use: {trouble}"));
    let locator = args.read.networks.open()?.locator.clone();
    let is_protecting = args.protect.protect.is_some_and(|mode| mode != ProtectMode::Off);
    let replay = is_protecting.then(|| Replay::new(args.protect.protection(true)));
    let mut run = Run { scorer, locator, replay, events: args.events, tally: Tally::default() };
    let mut told = Told::default();
    let mut out = BufWriter::with_capacity(64 << 10, io::stdout().lock());
    let mut errors = Vec::new();
    // A bar would be drawn among the verdicts, or among the lines that someone types.
    let is_in_the_way = io::stdout().is_terminal() || inputs.iter().any(|input| input.length.is_none());
    let progress = if is_in_the_way { ProgressBar::hidden() } else { progress_bar(&inputs) };
    for input in &inputs {
        // A program at the other end of a pipe may be waiting for each verdict.
        let pace = if input.length.is_none() { Pace::Prompt } else { Pace::Full };
        let mut report = Report::default();
        let mut read = Ok(());
        for block in input.blocks(pace, &reading, &progress)? {
            let mut written = Ok(());
            match block {
                Ok(block) => block.decode_requests(&mut report, |event, extras| {
                    written = std::mem::replace(&mut written, Ok(())).and_then(|()| run.score(event, extras, &mut out));
                }),
                Err(error) => read = Err(error),
            }
            written.and_then(|()| out.flush())?;
            let all = [warnings::refusals_of(&run.scorer), warnings::passed_over(&run.scorer, Sources::NONE)];
            told.new_in(all.concat()).iter().for_each(|warning| progress.suspend(|| eprintln!("warning: {warning}")));
        }
        errors.extend(progress.suspend(|| input.conclude(&report, read, inputs.len() == 1)).err());
    }
    drop(progress);
    run.summarise();
    output::last_error(errors)
}

struct Run {
    scorer: Scorer,
    locator: Locator,
    replay: Option<Replay>,
    events: bool,
    tally: Tally,
}

#[derive(serde::Serialize)]
struct Printed<'a> {
    #[serde(flatten)]
    verdict: Verdict<'a>,
    /// Of a redirect.
    #[serde(skip_serializing_if = "Option::is_none")]
    location: Option<String>,
}

/// Sums of weights.
#[derive(Default)]
struct Tally {
    all: u64,
    automated: u64,
    /// For each rule, the requests that it decided, and those of them that look human.
    rules: BTreeMap<String, (u64, u64)>,
}

impl Run {
    fn score(&mut self, event: &mut Event<'_>, extras: &Extras, out: &mut impl Write) -> io::Result<()> {
        let databases = self.locator.databases();
        let location = event.ip.map(|ip| databases.locate(ip)).unwrap_or_default();
        let (verdict, location) = extras.with_request(event, |request| {
            let mut request = *request;
            location.add_to(&mut request);
            let request = &request;
            self.scorer.wait_for_dns(request);
            let verdict = match &mut self.replay {
                Some(replay) => replay.score(&mut self.scorer, request, event.status),
                None => self.scorer.score(request),
            };
            // The origin would never have seen the others.
            if let Some(status) = event.status.filter(|_| matches!(verdict.action(), Action::Allow | Action::Log)) {
                verdict.pending_limits(request).count(status);
            }
            (verdict, verdict.reply(request).and_then(|reply| reply.location))
        });
        self.tally.add(&verdict, event.weight.get().into());
        if !self.events {
            return output::write_json(out, &Printed { verdict, location });
        }
        verdict.record_in(event);
        output::write_json(out, event)
    }

    fn summarise(&self) {
        let Tally { all, automated, rules } = &self.tally;
        if *all == 0 {
            return;
        }
        eprintln!("requests: {}, of which likely automated: {}", HumanCount(*all), HumanCount(*automated));
        for name in self.scorer.rule_names() {
            let (hit, human) = rules.get(&name).copied().unwrap_or_default();
            eprintln!("rule {name:?} decided {}, of which likely human: {}", HumanCount(hit), HumanCount(human));
        }
        if let Some(replay) = &self.replay {
            let raids = replay.raids();
            for raid in &raids {
                let end = raid.ended.map_or("the end".into(), |ended| ended.to_string());
                eprintln!("a raid from {} to {end} on {}", raid.since, protect::describe(raid));
            }
            let (refused, _) = rules.get(PROTECTION_RULE).copied().unwrap_or_default();
            eprintln!(
                "raids: {}; requests that --protect would have challenged or refused: {}",
                raids.len(),
                HumanCount(refused)
            );
            if !raids.is_empty() {
                eprintln!(
                    "a log has no beacon, so visitors who get their assets from another server look like a swarm too"
                );
            }
        }
        let (hits, lookups) = self.scorer.attack_cache_counts();
        tracing::debug!("the attack score's cache had {hits} of {lookups} values");
        for it in self.scorer.shadow_reports() {
            let path = it.path.display();
            let scored = it.scored;
            eprintln!("shadow {path}: of {scored} scored, stricter on {} and milder on {}", it.stricter, it.milder);
        }
    }
}

impl Tally {
    fn add(&mut self, verdict: &Verdict<'_>, weight: u64) {
        let is_automated = verdict.score().map(|score| score < 30);
        self.all += weight;
        self.automated += weight * u64::from(is_automated == Some(true));
        if let Some(rule) = verdict.rule() {
            let (hit, human) = self.rules.entry(rule.into()).or_default();
            *hit += weight;
            *human += weight * u64::from(is_automated == Some(false));
        }
    }
}
