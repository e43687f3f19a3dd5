//! Signals on standard output, and errors on standard error.

use std::collections::BTreeMap;
use std::io::{self, BufWriter, Write};

use clap::ValueEnum;
use comfy_table::{CellAlignment, Table, presets};
use indicatif::HumanCount;
use whorl_aggregator::analysis::{By, Row, Window};
use whorl_networks::is_hosting;
use whorl_report::{is_unprintable, network_label, percent, printable, shortened};
use whorl_schemas::{SignalValue, Signals};
use whorl_snapshot::Snapshot;

const TABLE_ROWS: usize = 50;
const TABLE_KEY_CHARS: usize = 160;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(crate) enum Format {
    /// The busiest keys, for reading
    Table,
    /// Every signal, one flat object a line
    Json,
    /// Every signal, with an empty cell where nothing is known
    Csv,
}

impl Format {
    /// How many rows are printed.
    pub(crate) fn limit(self, given: Option<usize>) -> usize {
        given.unwrap_or(if self == Self::Table { TABLE_ROWS } else { usize::MAX })
    }
}

/// How rows are printed.
#[derive(Clone, Copy)]
pub(crate) struct Layout<'a> {
    pub(crate) format: Format,
    pub(crate) window: Window,
    /// With `None` the rows are fingerprints, and have no `key`: just as a hub serves them.
    pub(crate) by: Option<By>,
    /// By AS number.
    pub(crate) network_names: &'a BTreeMap<u32, &'a str>,
}

impl Layout<'_> {
    /// The AS number and its name, if the row is one of those.
    fn network_of(&self, row: &Row<'_>) -> Option<(u32, Option<&str>)> {
        let asn = row.text.filter(|_| self.by == Some(By::Asn))?.parse().ok()?;
        Some((asn, self.network_names.get(&asn).copied()))
    }
}

/// By `reqs_rank_1h` and then by JA4.
pub(crate) fn print_signals(
    snapshot: &Snapshot,
    format: Format,
    limit: Option<usize>,
    window: Window,
) -> io::Result<()> {
    let rows = snapshot.ranked(0..format.limit(limit)).map(Row::from);
    print_rows(rows, snapshot.len(), Layout { format, window, by: None, network_names: &BTreeMap::new() })
}

/// `rows` are the first of `total`.
pub(crate) fn print_rows<'a>(
    mut rows: impl Iterator<Item = Row<'a>>,
    total: usize,
    layout: Layout<'_>,
) -> io::Result<()> {
    let names = Signals::NAMES.map(|name| name.replace("_1h", &format!("_{}", layout.window)));
    let by = layout.by.unwrap_or(By::Ja4);
    let mut out = BufWriter::with_capacity(64 << 10, io::stdout().lock());
    let mut left_out = 0;
    match layout.format {
        Format::Json => rows.try_for_each(|row| write_json_row(&mut out, &names, &row, layout))?,
        Format::Csv => {
            let network = if by == By::Asn { ",network_name,is_hosting" } else { "" };
            writeln!(out, "{},{}{network}", if by == By::Ja4 { "ja4" } else { "key" }, names.join(","))?;
            rows.try_for_each(|row| write_csv_row(&mut out, &row, layout))?;
        }
        Format::Table => left_out = total - write_table(&mut out, rows, layout)?,
    }
    out.flush()?;
    if left_out > 0 {
        eprintln!("and {} more; see --limit and --format", HumanCount(left_out as u64));
    }
    Ok(())
}

pub(crate) fn write_json(out: &mut impl Write, value: &impl serde::Serialize) -> io::Result<()> {
    serde_json::to_writer(&mut *out, value)?;
    out.write_all(b"\n")
}

/// The same as [`write_json`], without searching sixteen constant names for characters to escape on every line.
fn write_json_row(out: &mut impl Write, names: &[String], row: &Row<'_>, layout: Layout<'_>) -> io::Result<()> {
    if let Some(text) = row.text {
        out.write_all(b"{\"key\":")?;
        write_json_text(out, text)?;
    } else {
        let ja4 = row.signals.ja4.to_ascii();
        [&b"{\"ja4\":\""[..], &ja4, b"\""].iter().try_for_each(|part| out.write_all(part))?;
        if layout.by.is_some() {
            [&b",\"key\":\""[..], &ja4, b"\""].iter().try_for_each(|part| out.write_all(part))?;
        }
    }
    for (name, value) in names.iter().zip(row.signals.values()) {
        if let Some(value) = value {
            [b",\"", name.as_bytes(), b"\":"].iter().try_for_each(|part| out.write_all(part))?;
            serde_json::to_writer(&mut *out, &value)?;
        }
    }
    if let Some((asn, name)) = layout.network_of(row) {
        if let Some(name) = name {
            out.write_all(b",\"network_name\":")?;
            write_json_text(out, name)?;
        }
        write!(out, ",\"is_hosting\":{}", is_hosting(asn, name))?;
    }
    out.write_all(b"}\n")
}

/// JSON leaves some characters bare that a terminal acts on.
fn write_json_text(out: &mut impl Write, text: &str) -> io::Result<()> {
    for character in serde_json::to_string(text)?.chars() {
        if is_unprintable(character) {
            character.encode_utf16(&mut [0; 2]).iter().try_for_each(|unit| write!(out, "\\u{unit:04x}"))?;
        } else {
            out.write_all(character.encode_utf8(&mut [0; 4]).as_bytes())?;
        }
    }
    Ok(())
}

fn write_csv_text(out: &mut impl Write, text: &str) -> io::Result<()> {
    let text = printable(text);
    // A spreadsheet would run these as a formula, quoted or not.
    let guard = if text.trim_start().starts_with(['=', '+', '-', '@']) { "'" } else { "" };
    write!(out, "\"{guard}{}\"", text.replace('"', "\"\""))
}

fn write_csv_row(out: &mut impl Write, row: &Row<'_>, layout: Layout<'_>) -> io::Result<()> {
    let Some(text) = row.text else { return row.signals.write_csv(out) };
    write_csv_text(out, text)?;
    for value in row.signals.values() {
        match value {
            Some(value) => write!(out, ",{}", cell(value, |count| count.to_string(), |share| share.to_string()))?,
            None => out.write_all(b",")?,
        }
    }
    if let Some((asn, name)) = layout.network_of(row) {
        out.write_all(b",")?;
        name.map_or(Ok(()), |name| write_csv_text(out, name))?;
        write!(out, ",{}", is_hosting(asn, name))?;
    }
    writeln!(out)
}

fn cell(value: SignalValue, of_count: fn(u64) -> String, of_share: fn(f64) -> String) -> String {
    match value {
        SignalValue::Count(count) => of_count(count),
        SignalValue::Share(share) => of_share(share),
    }
}

/// Returns the number of rows.
fn write_table<'a>(out: &mut impl Write, rows: impl Iterator<Item = Row<'a>>, layout: Layout<'_>) -> io::Result<usize> {
    const SIGNALS: [&str; 10] =
        ["reqs", "ips", "uas", "paths", "h2h3", "browser", "cache", "heuristic", "post", "error"];
    let by = layout.by.unwrap_or(By::Ja4);
    // Long keys go last, where they do not push the numbers off the screen.
    let key_column = if matches!(by, By::Agent | By::Path | By::Asn) { 1 + SIGNALS.len() } else { 1 };
    let mut headings = [&["#"][..], &SIGNALS].concat();
    headings.insert(key_column, by.name());
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(headings);
    for row in rows {
        let values = row.signals.values().into_iter().take(SIGNALS.len());
        let mut cells = vec![row.signals.reqs_rank_1h.to_string()];
        cells.extend(values.map(|it| it.map_or("-".into(), |it| cell(it, |it| HumanCount(it).to_string(), percent))));
        cells.insert(key_column, key_in_table(&row, layout));
        table.add_row(cells);
    }
    for (index, column) in table.column_iter_mut().enumerate() {
        column.set_padding((0, 1));
        column.set_cell_alignment(if index == key_column { CellAlignment::Left } else { CellAlignment::Right });
    }
    writeln!(out, "{}", table.trim_fmt())?;
    Ok(table.row_count())
}

fn key_in_table(row: &Row<'_>, layout: Layout<'_>) -> String {
    if let Some((asn, name)) = layout.network_of(row) {
        return shortened(&format!("{asn} {}", network_label(asn, name)), TABLE_KEY_CHARS);
    }
    match row.text {
        None => row.signals.ja4.to_string(),
        Some(text) => shortened(text, TABLE_KEY_CHARS),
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
