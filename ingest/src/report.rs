//! What became of an input's records.

use std::borrow::Cow;
use std::fmt::{self, Write};
use std::sync::Arc;

use whorl_schemas::Timestamp;
use whorl_schemas::span::{Minute, Span};
use whorl_schemas::wire::{Reason, SkipCounts};

use crate::formats::Advice;
use crate::warnings::{WARNING_KINDS, Warnings};

/// Why one record does not count.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Skip(Box<Details>);

/// Boxed, so that the result for a good record stays small.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Details {
    reason: Reason,
    cause: Cow<'static, str>,
    value: Option<String>,
    format: Option<Arc<Advice>>,
}

impl Skip {
    #[cold]
    pub fn new(reason: Reason, cause: impl Into<Cow<'static, str>>) -> Self {
        Self(Box::new(Details { reason, cause: cause.into(), value: None, format: None }))
    }

    #[cold]
    pub(crate) fn in_format(mut self, advice: &Arc<Advice>) -> Self {
        self.0.format = Some(Arc::clone(advice));
        self
    }

    /// Adds the value at fault.
    pub fn at_value(mut self, value: impl fmt::Display) -> Self {
        self.0.value = Some(shown(value));
        self
    }
}

/// Shortened, and with no character that a terminal would act on.
pub(crate) fn shown(value: impl fmt::Display) -> String {
    const SHOWN_CHARS: usize = 80;
    let text = format!("{value:.*}", SHOWN_CHARS + 1);
    let mut shown = String::new();
    for (index, character) in text.chars().enumerate() {
        match character {
            _ if index == SHOWN_CHARS => shown.push('…'),
            '"' | '\'' | '\\' => shown.push(character),
            _ => shown.extend(character.escape_debug()),
        }
    }
    shown
}

/// Refuses a time that is too far ahead of the clock.
#[inline]
pub fn admit_skew(time: Timestamp, now: Timestamp) -> Result<(), Skip> {
    if time.since(now) > Span::MAX_SKEW {
        return Err(Skip::new(Reason::InTheFuture, Reason::InTheFuture.meaning()).at_value(time));
    }
    Ok(())
}

/// The time at which an event counts on a server whose clock says `now`, or why it does not.
#[inline]
pub fn admit(time: Option<Timestamp>, now: Timestamp) -> Result<Timestamp, Skip> {
    let time = time.unwrap_or(now);
    admit_skew(time, now)?;
    if Minute::of(time) < Span::at(now).oldest {
        return Err(Skip::new(Reason::TooOld, "the time is before the hub's window of one hour").at_value(time));
    }
    Ok(time)
}

/// Counts of an input's records, with the first few that were skipped for each reason.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Report {
    pub accepted: u64,
    pub skipped: SkipCounts,
    /// By line.
    examples: Vec<(u64, Details)>,
    pub(crate) warnings: Warnings,
}

impl Report {
    const EXAMPLES_PER_REASON: u64 = 10;

    pub fn skip(&mut self, Skip(skip): Skip, line: impl FnOnce() -> u64) {
        self.skipped.add(skip.reason, 1);
        if self.skipped.get(skip.reason) <= Self::EXAMPLES_PER_REASON {
            self.examples.push((line(), *skip));
        }
    }

    /// Adds the report of another part of the same input.
    pub fn merge(&mut self, other: Self) {
        self.accepted += other.accepted;
        self.skipped.merge(&other.skipped);
        self.warnings.merge(other.warnings);
        self.examples.extend(other.examples);
        self.examples.sort_by_key(|(line, _)| *line);
        let mut kept = SkipCounts::default();
        self.examples.retain(|(_, skip)| {
            kept.add(skip.reason, 1);
            kept.get(skip.reason) <= Self::EXAMPLES_PER_REASON
        });
    }

    /// One sentence for each cause, with an example and the lines that it was seen on. Connections with an empty JA4
    /// and other kinds of record are normal, and only counted.
    pub fn findings(&self) -> Vec<String> {
        let mut findings: Vec<(&Details, String, u32)> = Vec::new();
        let is_normal = |skip: &Details| matches!(skip.reason, Reason::EmptyJa4 | Reason::OtherRecord);
        for (line, skip) in self.examples.iter().filter(|(_, skip)| !is_normal(skip)) {
            match findings.iter_mut().find(|(first, ..)| first.cause == skip.cause) {
                Some((_, text, others)) => {
                    let _ = write!(text, "{} line {line}", if *others == 0 { "; also" } else { "," });
                    *others += 1;
                }
                None => {
                    let value = skip.value.as_ref().map(|value| format!(", found `{value}`")).unwrap_or_default();
                    findings.push((skip, format!("line {line}: {}: {}{value}", skip.reason.name(), skip.cause), 0));
                }
            }
        }
        findings.into_iter().map(|(_, text, _)| text).collect()
    }

    /// What may make the signals wrong, although no record was skipped for it.
    pub fn warnings(&self) -> [Option<String>; WARNING_KINDS] {
        self.warnings.messages()
    }

    /// What a JA4 would add, if requests were read and none had one.
    pub fn ja4_warning(&self) -> Option<String> {
        self.warnings.coverage.ja4_warning()
    }

    /// Which of the agent, the path and the status no request had.
    pub fn gap_warning(&self) -> Option<String> {
        self.warnings.coverage.gap_warning()
    }

    /// The one thing to say about an input whose records have neither JA4s nor requests, such as a sensor's connections.
    pub fn why_no_ja4(&self) -> Option<String> {
        let without = [Reason::NoJa4, Reason::EmptyJa4];
        let count = |reasons: &[Reason]| reasons.iter().map(|reason| self.skipped.get(*reason)).sum::<u64>();
        let unread = count(&[Reason::Malformed, Reason::TooLong]);
        let is_all = count(&without) + count(&[Reason::OtherRecord]) + unread == self.skipped.total();
        let (_, skip) = self.examples.iter().find(|(_, skip)| without.contains(&skip.reason))?;
        let Advice { title, help, .. } = &**skip.format.as_ref()?;
        (self.accepted == 0 && is_all && count(&without) >= unread)
            .then(|| format!("it is in {title}, but holds no JA4 and no HTTP request\n  help: {help}"))
    }

    /// Such as `3 bad_ja4, 1 malformed`.
    pub fn reasons(&self) -> String {
        let counts: Vec<_> = self.skipped.iter().map(|(reason, count)| format!("{count} {}", reason.name())).collect();
        counts.join(", ")
    }

    /// Why nothing was accepted, if nothing was.
    pub fn why_unusable(&self) -> Option<String> {
        self.why_no_ja4().or_else(|| {
            (self.accepted == 0).then(|| match self.skipped.iter().max_by_key(|(_, count)| *count) {
                None => "it holds no records".into(),
                Some((reason, _)) => format!("no record is usable: {} ({})", reason.meaning(), self.reasons()),
            })
        })
    }

    /// Whether any record was well formed, even if it does not count.
    pub fn understood_any(&self) -> bool {
        self.accepted > 0 || self.skipped.iter().any(|(reason, _)| reason.is_understood())
    }
}
