//! Signals on standard output, and errors on standard error.

use std::io::{self, BufWriter, Write};

use clap::ValueEnum;
use comfy_table::{CellAlignment, Table, presets};
use indicatif::HumanCount;
use whorl_aggregator::analysis::Window;
use whorl_schemas::{SignalValue, Signals};
use whorl_snapshot::Snapshot;

const TABLE_ROWS: usize = 50;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(crate) enum Format {
    /// The busiest fingerprints, for reading
    Table,
    /// Every signal, one flat object a line
    Json,
    /// Every signal, with an empty cell where nothing is known
    Csv,
}

/// By `reqs_rank_1h` and then by JA4.
pub(crate) fn print_signals(
    snapshot: &Snapshot,
    format: Format,
    limit: Option<usize>,
    window: Window,
) -> io::Result<()> {
    let names = Signals::NAMES.map(|name| name.replace("_1h", &format!("_{window}")));
    let limit = limit.unwrap_or(if format == Format::Table { TABLE_ROWS } else { usize::MAX });
    let mut rows = snapshot.ranked(0..limit);
    let mut out = BufWriter::with_capacity(64 << 10, io::stdout().lock());
    match format {
        Format::Json => rows.try_for_each(|signals| write_signals(&mut out, &names, &signals))?,
        Format::Csv => {
            writeln!(out, "ja4,{}", names.join(","))?;
            rows.try_for_each(|signals| signals.write_csv(&mut out))?;
        }
        Format::Table => write_table(&mut out, rows)?,
    }
    out.flush()?;
    if format == Format::Table && snapshot.len() > limit {
        eprintln!("and {} more; see --limit and --format", HumanCount((snapshot.len() - limit) as u64));
    }
    Ok(())
}

pub(crate) fn write_json(out: &mut impl Write, value: &impl serde::Serialize) -> io::Result<()> {
    serde_json::to_writer(&mut *out, value)?;
    out.write_all(b"\n")
}

/// The same as [`write_json`], without searching sixteen constant names for characters to escape on every line.
fn write_signals(out: &mut impl Write, names: &[String], signals: &Signals) -> io::Result<()> {
    out.write_all(b"{\"ja4\":\"")?;
    out.write_all(&signals.ja4.to_ascii())?;
    out.write_all(b"\"")?;
    for (name, value) in names.iter().zip(signals.values()) {
        if let Some(value) = value {
            [b",\"", name.as_bytes(), b"\":"].iter().try_for_each(|part| out.write_all(part))?;
            serde_json::to_writer(&mut *out, &value)?;
        }
    }
    out.write_all(b"}\n")
}

fn write_table(out: &mut impl Write, rows: impl Iterator<Item = Signals>) -> io::Result<()> {
    const HEADINGS: [&str; 12] =
        ["#", "ja4", "reqs", "ips", "uas", "paths", "h2h3", "browser", "cache", "heuristic", "post", "error"];
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(HEADINGS);
    for signals in rows {
        let cells = signals.values().into_iter().take(HEADINGS.len() - 2).map(|value| match value {
            Some(SignalValue::Count(count)) => HumanCount(count).to_string(),
            Some(SignalValue::Share(share)) => percent(share),
            None => "-".into(),
        });
        table.add_row([signals.reqs_rank_1h.to_string(), signals.ja4.to_string()].into_iter().chain(cells));
    }
    for (column, heading) in table.column_iter_mut().zip(HEADINGS) {
        column.set_padding((0, 1));
        column.set_cell_alignment(if heading == "ja4" { CellAlignment::Left } else { CellAlignment::Right });
    }
    writeln!(out, "{}", table.trim_fmt())
}

/// "None" and "all" decide whether a block is safe, so rounding never claims them.
fn percent(share: f64) -> String {
    match (share * 100.0).round() {
        0.0 if share > 0.0 => "<1%".into(),
        100.0 if share < 1.0 => ">99%".into(),
        rounded => format!("{rounded}%"),
    }
}

pub(crate) fn print_error(error: &anyhow::Error) {
    crate::logs::say(format_args!("error: {error:#}"));
}

/// Prints all errors but the last, which it returns.
pub(crate) fn last_error(mut errors: Vec<anyhow::Error>) -> anyhow::Result<()> {
    let last = errors.pop();
    errors.iter().for_each(print_error);
    last.map_or(Ok(()), Err)
}
