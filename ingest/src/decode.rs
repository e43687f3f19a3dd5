//! From a block's text to its events.

use std::borrow::Cow;
use std::sync::Arc;

use whorl_schemas::Event;
use whorl_schemas::wire::Reason;

use crate::evidence::{self, Origin};
use crate::extras::Extras;
use crate::fields::{Field, Fields};
use crate::formats::{Advice, Formats, Record, Slot};
use crate::json::{self, Start};
use crate::reading::Rules;
use crate::table::Table;
use crate::value::Value;
use crate::{Reading, Report, Skip, flatten, request, scan, text, time};

/// A container's log inside a shipper's record is two.
const MAX_WRAPPINGS: u8 = 3;

pub(crate) struct Decoder<'d, F> {
    reading: &'d Reading,
    rules: &'d Rules,
    report: &'d mut Report,
    take: F,
    /// Of the record at hand, if it is to be scored.
    pub(crate) extras: Option<Extras>,
    /// The number of the line at an offset in the block. It only moves forward.
    line: (u64, usize),
}

/// What is known of a record from the ones that it was wrapped in.
#[derive(Clone, Copy, Default)]
struct Wrapping<'w> {
    depth: u8,
    time: Option<&'w Value<'w>>,
}

impl<'d, F: FnMut(&mut Event<'_>, Option<&Extras>) -> Result<(), Skip>> Decoder<'d, F> {
    pub(crate) fn new(reading: &'d Reading, first_line: u64, report: &'d mut Report, take: F) -> Self {
        Self { reading, rules: &reading.rules, report, take, extras: None, line: (first_line, 0) }
    }

    /// JSON records and lines of text, in any mix.
    pub(crate) fn records(&mut self, text: &str) {
        if self.reading.pattern().is_none() {
            return self.records_within(text, 0);
        }
        // Such a format may look like JSON, with names that mean nothing.
        let mut start = 0;
        for line in text.split_inclusive('\n') {
            let end = start + line.len();
            match self
                .patterned(line.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']), Wrapping::default())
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
        let blank = Event::without_ja4(None).ja4;
        while let Some(start) = json::next_start(bytes, position) {
            let (start, end, outcome) = match start {
                Start::Line(start) => {
                    let end = json::end_of_line(bytes, start).unwrap_or(bytes.len());
                    (start, end, self.line(text[start..end].trim_end_matches('\r'), Wrapping::default()))
                }
                Start::Value(start) => {
                    let mut event = Event::new(blank);
                    match may_scan.then(|| scan::event(&text[start..], &mut event, &is_foreign)).flatten() {
                        Some(length) => {
                            let outcome = self.event(&mut event, None, self.native_advice());
                            (start, start + length, outcome.map_err(|skip| skip.in_format(self.native_advice())))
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
        table.rows(text, |start, record| {
            let outcome = record.and_then(|record| {
                let format = self.format_of(record, Formats::COMMON);
                let advice = if table.is_zeek() { &self.rules.formats.all[format].advice } else { table.advice() };
                self.record(record, format, advice, Wrapping::default())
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

    fn format_of(&self, record: &Record<'_>, first: usize) -> usize {
        self.reading.insisted.unwrap_or_else(|| self.rules.formats.recognise(record, first))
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
        let format = self.format_of(&record, Formats::NATIVE);
        if let Some(extras) = &mut self.extras {
            match Extras::of_json(&text[..length]) {
                Ok(found) => *extras = found,
                // In another program's log, these names may mean other things.
                Err(skip) if format == Formats::NATIVE => return Some((length, Err(skip))),
                Err(_) => {}
            }
        }
        Some((length, self.record(&record, format, &self.rules.formats.all[format].advice, wrapping)))
    }

    #[inline(never)]
    fn line(&mut self, line: &str, wrapping: Wrapping<'_>) -> Result<(), Skip> {
        let mut record = Record::with_capacity(16);
        if let Some(format) = self.reading.read_line(line, &mut record) {
            return self.record(&record, format, &self.rules.formats.all[format].lines_advice, wrapping);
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
        fits.then(|| self.record(&record, self.format_of(&record, Formats::COMMON), advice, wrapping))
    }

    fn record(
        &mut self,
        record: &Record<'_>,
        format: usize,
        advice: &Arc<Advice>,
        wrapping: Wrapping<'_>,
    ) -> Result<(), Skip> {
        let mut slots = self.rules.formats.all[format].slots(record, &mut self.report.warnings);
        if slots[Slot::COUNTS.0] == Value::Bool(false) {
            return Err(Skip::new(Reason::OtherRecord, Reason::OtherRecord.meaning()));
        }
        let mut fields = Fields::from_fn(|index| std::mem::take(&mut slots[index]));
        if let Some(time) = wrapping.time.filter(|_| fields[Field::Ts].is_unknown()) {
            fields[Field::Ts] = time.borrowed();
        }
        if format != Formats::NATIVE {
            request::complete(&mut fields, slots[Slot::REQUEST.0].as_text());
        }
        let counts = !fields[Field::Ja4].is_unknown() || evidence::is_request(&fields, self.origin(record, format));
        if fields[Field::Ja4] == Value::Absent
            && let Some(inner) = self.wrapped(record).filter(|_| wrapping.depth < MAX_WRAPPINGS)
            && (!counts || self.is_record(inner))
        {
            let wrapping = Wrapping { depth: wrapping.depth + 1, time: Some(&fields[Field::Ts]) };
            return self.patterned(inner, wrapping).unwrap_or_else(|| {
                if inner.starts_with('{') { self.json(inner, 0, wrapping).1 } else { self.line(inner, wrapping) }
            });
        }
        // A shipper has found the JA4, and left the rest of the line as it was.
        if [Field::Ip, Field::Ua, Field::Path].iter().all(|field| fields[*field] == Value::Absent)
            && let Some((inner, ja4)) = self.wrapped(record).zip(self.rules.formats.names.find_normal("ja4"))
            && let mut whole = vec![(ja4, fields[Field::Ja4].borrowed())]
            && let Some(format) = self.reading.read_line(inner, &mut whole).filter(|_| wrapping.depth < MAX_WRAPPINGS)
        {
            return self.record(&whole, format, advice, Wrapping { depth: wrapping.depth + 1, ..wrapping });
        }
        if let Some(clock) = fields[Field::Ts].as_text().filter(|text| time::is_time_of_day(text))
            && let Some(date) = self.text_named(record, &["date"])
        {
            fields[Field::Ts] = Value::Text(format!("{date} {clock}").into());
        }
        if !counts {
            return Err(evidence::refusal(&fields[Field::Ja4]).in_format(advice));
        }
        self.report.warnings.coverage.has_empty_ja4 |= fields[Field::Ja4] != Value::Absent;
        if let Some(extras) = &mut self.extras {
            let in_path = fields[Field::Path].as_text().and_then(|path| path.split('#').next()?.split_once('?'));
            extras.query = extras.query.take().or(in_path.map(|(_, query)| query.into()));
            extras.lacks_ja4 = fields[Field::Ja4].is_unknown();
        }
        // Whorl's own events promise a time that needs no guess.
        let is_lenient = format != Formats::NATIVE || self.has_time_options();
        if is_lenient && !fields[Field::Ts].is_unknown() {
            let time = self.rules.times.read(&fields[Field::Ts], &mut self.report.warnings.assumed_utc)?;
            fields[Field::Ts] = Value::Whole(time.as_millis());
        }
        let outcome = fields
            .into_event()
            .and_then(|mut event| self.event(&mut event, slots[Slot::FORWARDED_FOR.0].as_text(), advice));
        outcome.map_err(|skip| skip.in_format(advice))
    }

    fn origin(&self, record: &Record<'_>, format: usize) -> Origin {
        let formats = &self.rules.formats;
        let is_event = format == Formats::NATIVE
            && (self.reading.is_only_native() || self.extras.is_some() || formats.all[format].covers(record));
        if is_event {
            Origin::Request
        } else if record.iter().any(|(name, _)| formats.application_marks.contains(name)) {
            Origin::Application
        } else if formats.all[format].is_users() || self.extras.is_some() {
            Origin::Request
        } else {
            Origin::Unknown
        }
    }

    /// Whether a message is a log's line, and no mere remark on the fields beside it.
    fn is_record(&self, message: &str) -> bool {
        text::holds_ja4(message.as_bytes()) || self.reading.read_line(message, &mut Record::new()).is_some()
    }

    /// The line that a shipper has put into a record of its own.
    fn wrapped<'r>(&self, record: &'r Record<'_>) -> Option<&'r str> {
        let line = self.text_named(record, &["message", "log"]).filter(|_| !self.reading.is_only_native());
        line.map(|line| line.trim_end_matches(['\r', '\n']))
    }

    fn text_named<'r>(&self, record: &'r Record<'_>, names: &[&str]) -> Option<&'r str> {
        let mut names = names.iter().filter_map(|name| self.rules.formats.names.find_normal(name));
        names.find_map(|name| record.iter().find(|(other, _)| *other == name)?.1.as_text())
    }

    #[inline(always)]
    fn event(&mut self, event: &mut Event<'_>, forwarded_for: Option<&str>, advice: &Arc<Advice>) -> Result<(), Skip> {
        if let Some(forwarded_for) = forwarded_for {
            self.rules.clients.unproxy(event, forwarded_for);
        }
        if let Some(ip) = event.ip {
            self.report.warnings.addresses.add(ip);
            self.rules.clients.locate(event);
        }
        self.report.warnings.coverage.add(event, advice);
        (self.take)(event, self.extras.as_ref())
    }
}

/// Bytes that are not UTF-8 become U+FFFD, and cost no event.
pub(crate) fn text_of(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode_without_bom_handling(bytes).0
}
