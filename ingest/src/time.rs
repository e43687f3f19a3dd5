//! Times, as logs and spreadsheets write them.

mod usual;

use std::borrow::Cow;
use std::str::FromStr;

use jiff::civil::DateTime;
use jiff::fmt::strtime::BrokenDownTime;
use jiff::tz::{Offset, TimeZone};
use whorl_schemas::Timestamp;
use whorl_schemas::wire::Reason;

pub(crate) use self::usual::LatestTime;
use crate::Skip;
use crate::value::Value;

/// 1973. A smaller number is a duration, a spreadsheet's count of days or a bare date.
const MIN_UNIX_SECONDS: u64 = 100_000_000;

/// Which comes first in a date such as 01/02/2026.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DateOrder {
    DayFirst,
    MonthFirst,
}

impl FromStr for DateOrder {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match &*text.to_ascii_lowercase() {
            "dmy" => Ok(Self::DayFirst),
            "mdy" => Ok(Self::MonthFirst),
            _ => Err("expected dmy or mdy"),
        }
    }
}

/// What the user has said about a log's times.
#[derive(Clone, Debug, Default)]
pub(crate) struct Times {
    pub(crate) zone: Option<TimeZone>,
    pub(crate) order: Option<DateOrder>,
}

impl Times {
    /// For a format whose times are in UTC without saying so.
    pub(crate) fn in_utc_if(&self, is_utc: bool) -> Cow<'_, Self> {
        if is_utc { Cow::Owned(Self { zone: Some(TimeZone::UTC), order: self.order }) } else { Cow::Borrowed(self) }
    }

    /// `assumed_utc` is set if the time names no zone and the user gave none.
    pub(crate) fn read(&self, value: &Value<'_>, assumed_utc: &mut bool) -> Result<Timestamp, Skip> {
        let bad = |cause: &'static str| Skip::new(Reason::BadTime, cause).at_value(value);
        let text = value.as_text().unwrap_or_default().trim_ascii();
        if let Some(time) = value.as_time() {
            return match text.split_once(['e', 'E']) {
                _ if !is_recent(&time) => {
                    Err(bad("too small for Unix time; if a spreadsheet wrote it, format the column as date and time"))
                }
                Some((digits, _)) if digits.len() < 11 => {
                    Err(bad("a spreadsheet has rounded this Unix time; export the column with all its digits"))
                }
                _ => Ok(time),
            };
        }
        let (local, offset) = self.split(text).map_err(|skip| skip.at_value(value))?;
        *assumed_utc |= offset.is_none() && self.zone.is_none();
        let zone = offset.map(TimeZone::fixed).or_else(|| self.zone.clone()).unwrap_or(TimeZone::UTC);
        let time = zone.to_ambiguous_timestamp(local).unambiguous().map_err(|_| {
            let cause =
                "the time is ambiguous: a change of daylight saving repeats or skips it; log it with its offset";
            Skip::new(Reason::AmbiguousTime, cause).at_value(value)
        })?;
        time.as_millisecond().try_into().map(Timestamp::from_millis).map_err(|_| bad("the time is before 1970"))
    }

    fn split(&self, text: &str) -> Result<(DateTime, Option<Offset>), Skip> {
        let text = text.trim_matches(['[', ']']);
        let usual = ["%d/%b/%Y", "%Y-%m-%d", "%Y/%m/%d", "%d-%b-%Y", "%d %b %Y", "%a, %d %b %Y", "%b %d, %Y"];
        if let Some(time) = usual.into_iter().find_map(|date| with_date(date, text)) {
            return Ok(time);
        }
        let separator = text.chars().find(|letter| !letter.is_ascii_digit()).filter(|it| "/.-".contains(*it));
        let read = |first: &str, second: &str| {
            let separator = separator?;
            let year = text.split(separator).nth(2)?.bytes().take_while(u8::is_ascii_digit).count();
            with_date(&format!("{first}{separator}{second}{separator}{}", if year == 2 { "%y" } else { "%Y" }), text)
        };
        let found = match (self.order, read("%d", "%m"), read("%m", "%d")) {
            (Some(DateOrder::DayFirst), day_first, _) => day_first,
            (Some(DateOrder::MonthFirst), _, month_first) => month_first,
            // Nobody writes the month first with points.
            (None, Some(day_first), Some(month_first)) if day_first != month_first && separator != Some('.') => {
                let cause = "the date is ambiguous: is the day or the month first? Give --date-order dmy or mdy";
                return Err(Skip::new(Reason::AmbiguousTime, cause));
            }
            (None, day_first, month_first) => day_first.or(month_first),
        };
        found.ok_or_else(|| {
            Skip::new(
                Reason::BadTime,
                "expected a date with its time of day, such as 2026-01-01T12:00:00Z, or Unix time",
            )
        })
    }
}

#[inline]
pub(crate) fn is_recent(time: &Timestamp) -> bool {
    time.as_millis() >= MIN_UNIX_SECONDS * 1000
}

/// Whether a value is more than a duration, a date alone or a time of day alone.
pub(crate) fn may_be_time(value: &Value<'_>) -> bool {
    match value.as_text().filter(|text| text.contains(':')) {
        Some(text) => !is_time_of_day(text),
        None => value.as_time().is_some_and(|time| is_recent(&time)),
    }
}

pub(crate) fn is_time_of_day(text: &str) -> bool {
    text.trim_ascii().find(':').is_some_and(|colon| colon <= 2)
}

/// Whether `text` could be a whole time. One that a client wrote into a user name cannot, since that has no colon.
pub(crate) fn is_time(text: &str) -> bool {
    let is_number = text.len() >= 10 && text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.');
    let has_clock = text.bytes().filter(|byte| *byte == b':').count() >= 2 && !text.contains(['[', '"']);
    // nginx's `$time_local` has a space before its offset, which must not end it.
    let lacks_offset = text.len() == 20 && text.as_bytes()[11] == b':';
    is_number || has_clock && !lacks_offset
}

/// A date in the given form, a time of day, and perhaps an offset.
fn with_date(date: &str, text: &str) -> Option<(DateTime, Option<Offset>)> {
    let prefix = |form: &str, text| BrokenDownTime::parse_prefix(form, text).ok();
    let (date, length) = prefix(date, text)?;
    let rest = text.get(length..)?.trim_start_matches([':', 'T', ' ', ',', '@']);
    let clocks = ["%I:%M:%S%.f %p", "%I:%M %p", "%H:%M:%S%.f", "%H:%M"];
    let skipped = if rest.ends_with(['M', 'm']) { 0 } else { 2 };
    let (clock, length) = clocks[skipped..].iter().find_map(|clock| prefix(clock, rest))?;
    let offset = match rest.get(length..)?.trim_ascii() {
        "" => None,
        "Z" | "UTC" | "GMT" => Some(Offset::UTC),
        offset => {
            Some(["%z", "%:z", "%:::z"].iter().find_map(|form| BrokenDownTime::parse(form, offset).ok())?.offset()?)
        }
    };
    Some((date.to_date().ok()?.to_datetime(clock.to_time().ok()?), offset))
}
