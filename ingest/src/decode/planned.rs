//! Tries the quick path on a record, and otherwise the plain one.

use std::sync::Arc;

use whorl_schemas::Event;

use super::{Decoder, Wrapping};
use crate::Skip;
use crate::extras::Extras;
use crate::formats::{Advice, Format, Formats, Record};
use crate::plan::{self, Choice, Lines};

impl<'d, F: FnMut(&mut Event<'_>, Option<&Extras>) -> Result<(), Skip>> Decoder<'d, F> {
    /// The length and outcome of the object that `text` starts with. `None` leaves it to the other readers, as does an
    /// object that might be Whorl's own event if it `must_be_foreign`.
    #[inline]
    pub(super) fn planned_object<'a>(
        &mut self,
        text: &'a str,
        must_be_foreign: bool,
        record: &mut Record<'a>,
    ) -> Option<(usize, Result<(), Skip>)> {
        record.clear();
        let object = plan::read_object(text, &self.rules.formats.names, &mut self.planner.as_mut()?.keys, record)?;
        self.expects_foreign = object.is_foreign;
        if must_be_foreign && !object.is_foreign {
            return None;
        }
        Some((object.length, self.flattened(&text[..object.length], object.has_extras, record, Wrapping::default())))
    }

    /// `None` leaves the line to the plain reader.
    #[inline]
    pub(super) fn planned_line<'a>(
        &mut self,
        line: &'a str,
        lines: &mut Lines<'a>,
        record: &mut Record<'a>,
    ) -> Option<Result<(), Skip>> {
        self.planner.as_ref()?;
        let choice = Choice::Given(lines.read(line, record)?);
        Some(self.values(record, choice, |format| &format.lines_advice, Wrapping::of_line(lines)))
    }

    /// As [`Self::planned_line`], for `--log-format`.
    pub(super) fn planned_pattern<'a>(
        &mut self,
        line: &'a str,
        lines: &mut Lines<'a>,
        record: &mut Record<'a>,
    ) -> Option<Result<(), Skip>> {
        let (pattern, advice) = self.reading.pattern().filter(|_| self.planner.is_some())?;
        let fits = lines.fits(pattern, line, record);
        fits.then(|| self.values(record, self.choice(Formats::COMMON), |_| advice, Wrapping::of_line(lines)))
    }

    /// The outcome of a record whose values have been read.
    pub(super) fn values<'a>(
        &mut self,
        record: &Record<'_>,
        choice: Choice,
        advice: impl FnOnce(&'a Format) -> &'a Arc<Advice>,
        wrapping: Wrapping<'_>,
    ) -> Result<(), Skip>
    where
        'd: 'a,
    {
        let rules = self.rules;
        let plan = self.planner.as_mut().and_then(|planner| planner.plan(record, choice, &rules.formats));
        let format_index = plan.map_or_else(|| choice.format(record, &rules.formats), |plan| plan.format);
        let format = &rules.formats.all[format_index];
        let advice = advice(format);
        let mut event = Event::new(self.blank);
        let warnings = &mut self.report.warnings;
        // No plan knows of the time of the record around this one.
        if let Some(steps) = plan.and_then(|plan| plan.steps.as_ref())
            && (wrapping.time.is_none() || steps.has_time(record, format))
            && let Some(applied) =
                steps.apply((record, format), (&rules.times, wrapping.address), self.detail, &mut event, warnings)
        {
            warnings.coverage.add(&event, advice, steps.may_be_connection);
            if let Some(extras) = &mut self.extras {
                extras.find_query(applied.target, applied.query);
            }
            return self.event(&mut event, applied.forwarded_for).map_err(|skip| skip.in_format(advice));
        }
        self.record(record, format_index, advice, wrapping)
    }

    pub(super) fn format_of(&mut self, record: &Record<'_>, choice: Choice) -> usize {
        let formats = &self.rules.formats;
        let plan = self.planner.as_mut().and_then(|planner| planner.plan(record, choice, formats));
        plan.map_or_else(|| choice.format(record, formats), |plan| plan.format)
    }

    pub(super) fn choice(&self, first: usize) -> Choice {
        self.reading.insisted.map_or(Choice::From(first), Choice::Given)
    }
}
