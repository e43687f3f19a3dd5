use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use indicatif::HumanCount;
use whorl_aggregator::analysis::{Analysis, By, Outcome, Window};
use whorl_aggregator_core::HashKey;
use whorl_atomic_file::write_atomically;
use whorl_ingest::Pace;
use whorl_schemas::Timestamp;
use whorl_schemas::span::{Minute, Span};

use crate::input::{Input, progress_bar};
use crate::output::{self, Format, Layout};
use crate::reading::ReadFlags;
use crate::report::ReportFile;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Logs or packet captures: plain, gzip or zstd. `-` is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The end of the window: RFC 3339 or Unix time [default: the newest event]
    #[arg(long, value_name = "TIME")]
    at: Option<Timestamp>,
    /// How far back to look: 30m, 24h, 7d or all. The signals' names end in it [default: 1h; all for a report]
    #[arg(long, value_name = "LENGTH")]
    window: Option<Window>,
    /// What the requests are grouped by [default: ja4, or agent if no request has a JA4]
    #[arg(long, value_name = "KEY", value_parser = keys())]
    by: Option<By>,
    /// Write a page that says who is hitting the site. Signals are then printed only if a flag asks for them
    #[arg(long, value_name = "FILE.html")]
    report: Option<PathBuf>,
    /// How the signals are printed [default: table]
    #[arg(long)]
    format: Option<Format>,
    /// Print only the N busiest keys [default: 50 in a table, otherwise all]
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

fn keys() -> impl TypedValueParser<Value = By> {
    PossibleValuesParser::new(By::ALL.map(By::name))
        .try_map(|name| By::ALL.into_iter().find(|by| by.name() == name).ok_or("unknown key"))
}

impl Args {
    fn wants_signals(&self) -> bool {
        let shapes_them = self.by.is_some() || self.format.is_some() || self.limit.is_some();
        self.report.is_none() || shapes_them || self.snapshot.is_some()
    }

    fn report_window(&self) -> Window {
        self.window.unwrap_or(if self.at.is_some() { Window::HOUR } else { Window::All })
    }

    /// The same as the report's, unless a snapshot needs its hour.
    fn signals_window(&self) -> Window {
        if self.report.is_some() && self.snapshot.is_none() {
            return self.report_window();
        }
        self.window.unwrap_or(Window::HOUR)
    }
}

/// What could be read is printed and reported on even if an input fails, but no snapshot is made of it.
pub(crate) fn run(args: &Args) -> Result<()> {
    let window = args.signals_window();
    ensure!(
        args.snapshot.is_none() || window == Window::HOUR,
        "a snapshot holds one hour, so --snapshot cannot go with --window {window}\n  help: choose the hour with --at"
    );
    let inputs = Input::all(&args.files)?;
    let reading = args.read.reading()?;
    let locator = &args.read.networks.open()?.locator;
    let mut page = args.report.as_ref().map(|path| ReportFile::create(path, &args.files, locator)).transpose()?;
    let mut analysis =
        args.wants_signals().then(|| Analysis::new(HashKey::new(&args.hash_key), args.at, window, args.by));
    if let Some(analysis) = analysis.as_mut().filter(|_| args.snapshot.is_some()) {
        analysis.keep_context();
    }
    let progress = progress_bar(&inputs);
    let mut errors = Vec::new();
    for input in &inputs {
        let blocks = input.blocks(Pace::Full, &reading, &progress)?;
        let (report, read) = match (&analysis, &mut page) {
            (Some(analysis), None) => analysis.add(blocks),
            (Some(analysis), Some(page)) => analysis.add(blocks.inspect(|block| page.add_too(block))),
            (None, Some(page)) => page.add(blocks),
            (None, None) => unreachable!("with no report, signals are wanted"),
        };
        errors.extend(progress.suspend(|| input.conclude(&report, read, inputs.len() == 1)).err());
    }
    let outcome = analysis.map(|analysis| analysis.finish(Timestamp::now())).transpose()?;
    drop(progress);

    let is_whole = errors.is_empty();
    if let Some(page) = page.filter(|page| is_whole || !page.is_empty()) {
        let names = inputs.iter().map(|input| input.name.clone()).collect();
        errors.extend(page.finish(names, args.at, args.report_window(), is_whole).err());
    }
    if let Some(outcome) = outcome.filter(|outcome| is_whole || outcome.inside + outcome.outside > 0) {
        errors.extend(print(&outcome, args, is_whole).err());
    }
    output::last_error(errors)
}

fn print(outcome: &Outcome, args: &Args, is_whole: bool) -> Result<()> {
    if outcome.inside == 0 {
        return Err(outcome.span.zip(outcome.extent).map_or(anyhow!("no file holds a usable event"), empty_window));
    }
    if let Some(path) = args.snapshot.as_ref().filter(|_| is_whole) {
        write_atomically(path, &outcome.snapshot.to_bytes()?).with_context(|| path.display().to_string())?;
    }
    if outcome.keyless == outcome.inside {
        let scope = if outcome.outside > 0 { " in the window" } else { "" };
        let [lacked, _] = nouns(outcome.by);
        let lacked = if args.by.is_none() && outcome.by == By::Agent { "a JA4 or a User-Agent" } else { lacked };
        bail!("no request{scope} has {lacked}\n  help: {}", remedy(outcome.by));
    }
    eprintln!("{}", summary(outcome, args.by.is_none()));
    let format = args.format.unwrap_or(Format::Table);
    let by = args.by.or(Some(outcome.by).filter(|by| *by != By::Ja4));
    let databases = args.read.networks.open()?.locator.databases();
    let name = |(&asn, &ip): (&u32, &_)| {
        let location = databases.locate(ip);
        Some((asn, location.place.network_name.filter(|_| location.asn == Some(asn))?))
    };
    let network_names = &outcome.addresses_by_asn.iter().filter_map(name).collect();
    let layout = Layout { format, window: args.signals_window(), by, network_names };
    Ok(output::print_rows(outcome.ranked(format.limit(args.limit)), outcome.keys(), layout)?)
}

pub(crate) fn empty_window((span, extent): (Span, Span)) -> anyhow::Error {
    let span = describe(span);
    let extent = describe(extent);
    anyhow!("no event is in the window {span}; the events run {extent}\n  help: choose another --at or --window")
}

/// What a request needs to have the key, and what the rows are.
fn nouns(by: By) -> [&'static str; 2] {
    match by {
        By::Ja4 => ["a JA4", "fingerprint"],
        By::Agent => ["a User-Agent", "agent"],
        By::Address => ["an address", "address"],
        By::Network => ["an address", "network"],
        By::Asn => ["an AS number", "AS number"],
        By::Country => ["a country", "country"],
        By::Host => ["a host", "host"],
        By::Path => ["a path", "path"],
    }
}

fn remedy(by: By) -> &'static str {
    match by {
        By::Ja4 => "--by agent needs none. To log a JA4, see docs/recipes.md",
        By::Asn => "give --mmdb a database of networks, such as GeoLite2-ASN.mmdb",
        By::Country => "give --mmdb a database of countries, such as GeoLite2-Country.mmdb",
        _ => "choose another --by, or name the log's field with --log-format or --mapping; see docs/logs.md",
    }
}

fn counted(count: u64, noun: &str) -> String {
    match noun.strip_suffix('y') {
        _ if count == 1 => format!("1 {noun}"),
        Some(stem) => format!("{} {stem}ies", HumanCount(count)),
        None if noun.ends_with('s') => format!("{} {noun}es", HumanCount(count)),
        None => format!("{} {noun}s", HumanCount(count)),
    }
}

fn summary(outcome: &Outcome, is_default_key: bool) -> String {
    let [needed, row] = nouns(outcome.by);
    let mut summary = format!("{}, {}", counted(outcome.inside, "event"), counted(outcome.keys() as u64, row));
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
    if outcome.keyless > 0 {
        let lacked = needed.split_once(' ').map_or(needed, |(_, noun)| noun);
        let fate = if outcome.by == By::Ja4 { "--by agent shows them" } else { "they are in no row" };
        summary += &format!("\n{} had no {lacked}; {fate}", counted(outcome.keyless, "request"));
    }
    if is_default_key && outcome.by == By::Agent {
        summary += "\nno request has a JA4, so the rows are agents; see --by and --report";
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
