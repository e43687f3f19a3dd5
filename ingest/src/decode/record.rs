//! From one record's values to its event, the plain way.

use std::sync::Arc;

use whorl_schemas::Event;
use whorl_schemas::wire::Reason;

use super::{Decoder, Wrapping};
use crate::address::is_chain;
use crate::evidence::{self, Origin};
use crate::extras::Extras;
use crate::fields::{Field, Fields};
use crate::formats::{Advice, Formats, Name, Record, Slot};
use crate::time;
use crate::value::Value;
use crate::{Skip, request, text};

/// A container's log inside a shipper's record is two.
const MAX_WRAPPINGS: u8 = 3;

impl<F: FnMut(&mut Event<'_>, Option<&Extras>) -> Result<(), Skip>> Decoder<'_, F> {
    pub(super) fn record(
        &mut self,
        record: &Record<'_>,
        format_index: usize,
        advice: &Arc<Advice>,
        wrapping: Wrapping<'_>,
    ) -> Result<(), Skip> {
        let format = &self.rules.formats.all[format_index];
        let is_native = format_index == Formats::NATIVE;
        let mut slots = format.slots(record, &mut self.report.warnings);
        if slots[Slot::COUNTS.0] == Value::Bool(false) {
            return Err(Skip::new(Reason::OtherRecord, Reason::OtherRecord.meaning()));
        }
        if let Some(encoding) = format.encoding {
            encoding.decode(&mut slots);
        }
        let mut forwarded_for = std::mem::take(&mut slots[Slot::FORWARDED_FOR.0]);
        let mut fields = Fields::from_fn(|index| std::mem::take(&mut slots[index]));
        if let Some(time) = wrapping.time.filter(|_| fields[Field::Ts].is_unknown()) {
            fields[Field::Ts] = time.borrowed();
        }
        if !is_native {
            request::complete(&mut fields, slots[Slot::REQUEST.0].as_text());
        }
        // A client must not go uncounted by sending a header.
        if format.has_all_headers && fields.has_bad_ja4() {
            self.report.warnings.left_unknown(Field::Ja4 as usize, &std::mem::take(&mut fields[Field::Ja4]));
        }
        let has_ja4 = !fields[Field::Ja4].is_unknown();
        let counts = has_ja4 || evidence::is_request(&fields, self.origin(record, format_index, wrapping));
        if let Some(outcome) = self.unwrapped(record, &fields, counts, advice, wrapping) {
            return outcome;
        }
        if !counts {
            return Err(evidence::refusal(&fields[Field::Ja4]).in_format(advice));
        }
        if slots[Slot::REFUSED.0] == Value::Bool(true) {
            fields[Field::Status] = Value::Absent;
        }
        if !is_native && fields[Field::Ip].as_text().is_some_and(is_chain) {
            forwarded_for = std::mem::take(&mut fields[Field::Ip]);
        }
        if let Some(extras) = &mut self.extras {
            extras.find_query(fields[Field::Path].as_text(), Some(&slots[Slot::QUERY.0]));
        }
        // Whorl's own events promise a time that needs no guess.
        if !is_native || self.has_time_options() {
            self.read_time(record, &mut fields[Field::Ts], format.is_utc)?;
        }
        self.report.warnings.coverage.has_empty_ja4 |= !has_ja4 && fields[Field::Ja4] != Value::Absent;
        let mut event = fields.into_event().map_err(|skip| skip.in_format(advice))?;
        let may_be_connection = format.has_connections || record.iter().all(|(name, _)| *name != Name::OTHER);
        self.report.warnings.coverage.add(&event, advice, may_be_connection);
        self.event(&mut event, forwarded_for.as_text()).map_err(|skip| skip.in_format(advice))
    }

    fn read_time(&mut self, record: &Record<'_>, value: &mut Value<'_>, is_utc: bool) -> Result<(), Skip> {
        if let Some(clock) = value.as_text().filter(|text| time::is_time_of_day(text))
            && let Some(date) = self.text_named(record, &["date"])
        {
            *value = Value::Text(format!("{date} {clock}").into());
        }
        if !value.is_unknown() {
            let times = self.rules.times.in_utc_if(is_utc);
            let time = times.read(value, &mut self.report.warnings.assumed_utc)?;
            *value = Value::Whole(time.as_millis());
            // A number's size tells its unit, which for a time before 1974 or after 5138 would be the wrong one.
            if value.as_time() != Some(time) {
                *value = Value::Text(time.to_string().into());
            }
        }
        Ok(())
    }

    fn origin(&self, record: &Record<'_>, format: usize, wrapping: Wrapping<'_>) -> Origin {
        let formats = &self.rules.formats;
        let is_event = format == Formats::NATIVE
            && (self.reading.is_only_native() || self.extras.is_some() || formats.all[format].covers(record));
        if is_event || wrapping.is_line {
            Origin::Request
        } else if record.iter().any(|(name, _)| formats.application_marks.contains(name)) {
            Origin::Application
        } else if formats.all[format].is_users() || self.extras.is_some() {
            Origin::Request
        } else {
            Origin::Unknown
        }
    }

    /// The outcome of the line that a shipper has put into this record; `None` if the record speaks for itself.
    fn unwrapped(
        &mut self,
        record: &Record<'_>,
        fields: &Fields<'_>,
        counts: bool,
        advice: &Arc<Advice>,
        outer: Wrapping<'_>,
    ) -> Option<Result<(), Skip>> {
        let may_unwrap = outer.depth < MAX_WRAPPINGS && !self.reading.is_only_native();
        let inner = self.text_named(record, &Formats::WRAPPERS).filter(|_| may_unwrap)?.trim_end_matches(['\r', '\n']);
        let wrapping = Wrapping { depth: outer.depth + 1, time: Some(&fields[Field::Ts]), ..Wrapping::default() };
        if fields[Field::Ja4] == Value::Absent && (!counts || self.is_record(inner)) {
            return self.patterned(inner, wrapping).or_else(|| {
                Some(if inner.starts_with('{') { self.json(inner, 0, wrapping).1 } else { self.line(inner, wrapping) })
            });
        }
        if [Field::Ip, Field::Ua, Field::Path].iter().any(|field| fields[*field] != Value::Absent) {
            return None;
        }
        // A shipper has found the JA4, and left the rest of the line as it was.
        let mut whole = vec![(self.rules.formats.names.find_normal("ja4")?, fields[Field::Ja4].borrowed())];
        let format = self.reading.read_line(inner, &mut whole)?;
        Some(self.record(&whole, format, advice, Wrapping { is_line: true, ..wrapping }))
    }

    /// Whether a message is a log's line, and no mere remark on the fields beside it.
    fn is_record(&self, message: &str) -> bool {
        text::holds_ja4(message.as_bytes()) || self.reading.read_line(message, &mut Record::new()).is_some()
    }

    fn text_named<'r>(&self, record: &'r Record<'_>, names: &[&str]) -> Option<&'r str> {
        let mut names = names.iter().filter_map(|name| self.rules.formats.names.find_normal(name));
        names.find_map(|name| record.iter().find(|(other, _)| *other == name)?.1.as_text())
    }
}
