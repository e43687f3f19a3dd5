//! From a block's text to its events.

mod planned;
mod record;

use std::borrow::Cow;
use std::sync::Arc;

use whorl_schemas::wire::Reason;
use whorl_schemas::{Event, Ja4};

use crate::address::Address;
use crate::extras::Extras;
use crate::formats::{Advice, Formats, Record};
use crate::json::{self, Start};
use crate::plan::{Choice, Lines, Planner};
use crate::reading::Rules;
use crate::table::{Dialect, Table};
use crate::value::Value;
use crate::{Detail, Reading, Report, Skip, flatten, scan, text};

pub(crate) struct Decoder<'d, F> {
    reading: &'d Reading,
    rules: &'d Rules,
    report: &'d mut Report,
    take: F,
    pub(crate) detail: Detail,
    /// Of the record at hand, if it is to be scored.
    pub(crate) extras: Option<Extras>,
    /// The number of the line at an offset in the block. It only moves forward.
    line: (u64, usize),
    planner: Option<Planner>,
    /// Whether the last object was in another format than Whorl's own, as the next one then probably is.
    expects_foreign: bool,
    /// The stand-in of an event that has no agent.
    blank: Ja4,
}

/// What is known of a record from the ones that it was wrapped in.
#[derive(Clone, Copy, Default)]
struct Wrapping<'w> {
    depth: u8,
    time: Option<&'w Value<'w>>,
    /// Whether it was read from a line that fits an access log's format.
    is_line: bool,
    address: Option<Address<'w>>,
}

impl<'w> Wrapping<'w> {
    fn of_line(lines: &Lines<'w>) -> Self {
        Self { is_line: true, address: lines.address, ..Self::default() }
    }
}

impl<'d, F: FnMut(&mut Event<'_>, Option<&Extras>) -> Result<(), Skip>> Decoder<'d, F> {
    pub(crate) fn new(reading: &'d Reading, first_line: u64, report: &'d mut Report, take: F) -> Self {
        Self {
            reading,
            rules: &reading.rules,
            report,
            take,
            detail: Detail::Whole,
            extras: None,
            line: (first_line, 0),
            planner: reading.has_plans.then(|| reading.rules.planners.take()),
            expects_foreign: false,
            blank: Event::without_ja4(None).ja4,
        }
    }

    /// Keeps the plans for the next block.
    pub(crate) fn finish(self) {
        self.planner.into_iter().for_each(|planner| self.rules.planners.put_back(planner));
    }

    /// JSON records and lines of text, in any mix.
    pub(crate) fn records(&mut self, text: &str) {
        if self.reading.pattern().is_none() {
            return self.records_within(text, 0);
        }
        // Such a format may look like JSON, with names that mean nothing.
        let mut start = 0;
        let mut lines = Lines::new(text, self.reading);
        let mut record = Record::new();
        for line in text.split_inclusive('\n') {
            let end = start + line.len();
            let line = line.trim_start_matches(['\u{feff}', '\0']).trim_end_matches(['\r', '\n']);
            match self
                .planned_pattern(line, &mut lines, &mut record)
                .or_else(|| self.patterned(line, Wrapping::default()))
            {
                Some(outcome) => self.note(outcome, text, start),
                None => self.records_within(&text[..end], start),
            }
            start = end;
        }
    }

    fn records_within(&mut self, text: &str, mut position: usize) {
        let bytes = text.as_bytes();
        let names = &self.rules.formats.names;
        let is_open = self.reading.insisted.is_none() && !self.rules.has_mappings;
        let may_scan = (is_open || self.reading.is_only_native()) && !self.has_time_options() && self.extras.is_none();
        let is_foreign = |name: &str| is_open && names.find(name).is_some();
        let reading = self.reading;
        let mut lines = None;
        let mut record = Record::new();
        while let Some(start) = json::next_start(bytes, position) {
            let (start, end, outcome) = match start {
                Start::Line(start) => {
                    let end = json::end_of_line_or_hole(bytes, start);
                    let line = text[start..end].trim_end_matches('\r');
                    let lines = lines.get_or_insert_with(|| Lines::new(text, reading));
                    let planned = self.planned_line(line, lines, &mut record);
                    (start, end, planned.unwrap_or_else(|| self.line(line, Wrapping::default())))
                }
                Start::Value(start)
                    if self.expects_foreign
                        && is_open
                        && let Some((length, outcome)) = self.planned_object(&text[start..], may_scan, &mut record) =>
                {
                    (start, start + length, outcome)
                }
                Start::Value(start) => {
                    let mut event = Event::new(self.blank);
                    match may_scan.then(|| scan::event(&text[start..], &mut event, &is_foreign)).flatten() {
                        Some(scan::Scanned { length, has_other_names }) => {
                            let coverage = &mut self.report.warnings.coverage;
                            coverage.add(&event, &self.rules.formats.all[Formats::NATIVE].advice, !has_other_names);
                            let outcome = self.event(&mut event, None);
                            (start, start + length, outcome.map_err(|skip| skip.in_format(self.native_advice())))
                        }
                        None if let Some((length, outcome)) =
                            self.planned_object(&text[start..], false, &mut record) =>
                        {
                            (start, start + length, outcome)
                        }
                        None => {
                            let (end, outcome) = self.json(text, start, Wrapping::default());
                            (start, end, outcome)
                        }
                    }
                }
            };
            position = end;
            self.note(outcome, text, start);
        }
    }

    pub(crate) fn rows(&mut self, text: &str, table: &Table) {
        self.report.warnings.unused_columns.clone_from(&table.unused);
        // CloudFront has the names of the W3C format, but writes its values in another way, with tabs between them.
        let w3c = self.rules.formats.find("w3c").ok().filter(|_| table.dialect == Dialect::W3c);
        table.rows(text, |start, record| {
            let has_tabs = || text[start..].lines().next().is_some_and(|row| row.contains('\t'));
            let first = w3c.filter(|_| !has_tabs()).unwrap_or(Formats::COMMON);
            let outcome = record.and_then(|record| {
                let of_csv = (table.dialect == Dialect::Csv).then(|| table.advice());
                self.values(record, self.choice(first), |format| of_csv.unwrap_or(&format.advice), Wrapping::default())
            });
            self.note(outcome, text, start);
        });
    }

    #[inline]
    fn note(&mut self, outcome: Result<(), Skip>, text: &str, start: usize) {
        if let Some(extras) = &mut self.extras {
            *extras = Extras::default();
        }
        match outcome {
            Ok(()) => self.report.accepted += 1,
            Err(skip) => self.report.skip(skip, || {
                self.line = (self.line.0 + json::count_lines(&text.as_bytes()[self.line.1..start]), start);
                self.line.0
            }),
        }
    }

    fn has_time_options(&self) -> bool {
        self.rules.times.zone.is_some() || self.rules.times.order.is_some()
    }

    fn native_advice(&self) -> &'d Arc<Advice> {
        &self.rules.formats.all[Formats::NATIVE].advice
    }

    /// The JSON record at `start`, and where it ends.
    #[inline(never)]
    fn json(&mut self, text: &str, start: usize, wrapping: Wrapping<'_>) -> (usize, Result<(), Skip>) {
        if let Some((length, outcome)) = self.object(&text[start..], wrapping) {
            return (start + length, outcome);
        }
        let end = json::end_of_bad_record(text.as_bytes(), start).unwrap_or(text.len());
        let bad = text[start..end].trim_end();
        let mended = text::mend_json(bad).and_then(|mended| self.object(&mended, wrapping));
        (end, mended.map_or_else(|| Err(Skip::new(Reason::Malformed, json::explain(bad)).at_value(bad)), |it| it.1))
    }

    fn object(&mut self, text: &str, wrapping: Wrapping<'_>) -> Option<(usize, Result<(), Skip>)> {
        let mut record = Record::with_capacity(16);
        let length = flatten::object(text, &self.rules.formats.names, &mut record)?;
        text::add_captures(&mut record, &self.rules.formats.names, &self.rules.captures);
        Some((length, self.flattened(&text[..length], true, &record, wrapping)))
    }

    /// The outcome of an `object` whose values are in `record`.
    #[inline]
    fn flattened(
        &mut self,
        object: &str,
        may_have_extras: bool,
        record: &Record<'_>,
        wrapping: Wrapping<'_>,
    ) -> Result<(), Skip> {
        let choice = self.choice(Formats::NATIVE);
        if self.extras.is_some() && may_have_extras {
            match Extras::of_json(object) {
                Ok(found) => self.extras = Some(found),
                // In another program's log, these names may mean other things.
                Err(skip) if self.format_of(record, choice) == Formats::NATIVE => return Err(skip),
                Err(_) => {}
            }
        }
        self.values(record, choice, |format| &format.advice, wrapping)
    }

    #[inline(never)]
    fn line(&mut self, line: &str, wrapping: Wrapping<'_>) -> Result<(), Skip> {
        let mut record = Record::with_capacity(16);
        if let Some(format) = self.reading.read_line(line, &mut record) {
            let wrapping = Wrapping { is_line: true, ..wrapping };
            return self.values(&record, Choice::Given(format), |format| &format.lines_advice, wrapping);
        }
        if let Some(entry) = text::ConsoleEntry::of(line) {
            let Some(fields) = entry.access_fields() else {
                return Err(Skip::new(Reason::OtherRecord, Reason::OtherRecord.meaning()));
            };
            let time = Value::Text(entry.time.into());
            return self.json(fields, 0, Wrapping { time: Some(&time), ..wrapping }).1;
        }
        if let Some(start) = json::after_prefix(line.as_bytes()) {
            return self.json(&line[start..], 0, wrapping).1;
        }
        let cause = match self.reading.insisted.map(|format| &self.rules.formats.all[format]) {
            _ if self.reading.pattern().is_some() => "the line does not fit --log-format".into(),
            Some(format) if !format.lines.is_empty() => format!("the line is not in {}", format.lines_advice.title),
            _ if self.reading.is_only_native() => "not a JSON object".into(),
            _ if text::holds_ja4(line.as_bytes()) => {
                "the line has a JA4, but is in no known format; give --log-format, or for a table a header row".into()
            }
            _ if Table::may_be_w3c_row(line) => {
                "the line is in no known format; a log of IIS or CloudFront needs its #Fields line above it".into()
            }
            _ => "not a JSON object, nor a line of a known format".into(),
        };
        Err(Skip::new(Reason::Malformed, cause).at_value(line))
    }

    /// `None` unless the line fits `--log-format`.
    fn patterned(&mut self, line: &str, wrapping: Wrapping<'_>) -> Option<Result<(), Skip>> {
        let (pattern, advice) = self.reading.pattern()?;
        let mut record = Record::new();
        let names = (&self.rules.formats.names, &self.rules.captures[..]);
        let fits = [true, false].into_iter().any(|is_strict| pattern.read(line, is_strict, names, &mut record));
        fits.then(|| {
            self.values(&record, self.choice(Formats::COMMON), |_| advice, Wrapping { is_line: true, ..wrapping })
        })
    }

    #[inline(always)]
    fn event(&mut self, event: &mut Event<'_>, forwarded_for: Option<&str>) -> Result<(), Skip> {
        if let Some(forwarded_for) = forwarded_for {
            self.rules.clients.unproxy(event, forwarded_for);
        }
        if let Some(ip) = event.ip {
            self.report.warnings.addresses.add(ip);
            if self.detail == Detail::Whole {
                self.rules.clients.locate(event);
            }
        }
        (self.take)(event, self.extras.as_ref())
    }
}

/// Bytes that are not UTF-8 become U+FFFD, and cost no event.
pub(crate) fn text_of(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode_without_bom_handling(bytes).0
}
