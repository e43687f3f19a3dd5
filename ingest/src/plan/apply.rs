//! From a record's values straight to its event. `decode/record.rs` is the plain twin.

use std::borrow::Cow;

use whorl_schemas::{Event, Protocol};

use crate::address::{Address, usual_ip};
use crate::fields::{Field, remake_stand_in};
use crate::formats::{Format, Formats, Name, Record, Slot};
use crate::time::{self, LatestTime, Times};
use crate::value::Value;
use crate::warnings::Warnings;
use crate::{Detail, request};

/// Where each slot's value is in the records of one shape.
#[derive(Debug)]
pub(crate) struct Steps {
    /// Past the record's end if there is none.
    first: [usize; Slot::COUNT],
    /// Those that speak if the first is silent.
    later: [Vec<usize>; Slot::COUNT],
    is_native: bool,
    latest_time: LatestTime,
    mapped: [u32; 2],
    pub(crate) may_be_connection: bool,
}

/// What a record gave besides its event.
pub(crate) struct Applied<'a> {
    pub(crate) forwarded_for: Option<&'a str>,
    /// With its query.
    pub(crate) target: Option<&'a str>,
    pub(crate) query: Option<&'a Value<'a>>,
}

impl Steps {
    pub(super) fn new(record: &Record<'_>, format_index: usize, formats: &Formats) -> Option<Self> {
        let format = &formats.all[format_index];
        let wrappers = Formats::WRAPPERS.map(|name| formats.names.find_normal(name));
        if format.encoding.is_some() || record.iter().any(|(name, _)| wrappers.contains(&Some(*name))) {
            return None;
        }
        let mut later = format.sources(record);
        let first = later.each_mut().map(|places| if places.is_empty() { usize::MAX } else { places.remove(0) });
        let mut noted = Warnings::default();
        format.slots(record, &mut noted);
        Some(Self {
            first,
            later,
            is_native: format_index == Formats::NATIVE,
            latest_time: LatestTime::default(),
            mapped: noted.mapped,
            may_be_connection: format.has_connections || record.iter().all(|(name, _)| *name != Name::OTHER),
        })
    }

    /// Fills a blank event. It gives up at a value that does not suit its field, since another might then be taken.
    #[inline(never)]
    pub(crate) fn apply<'a>(
        &self,
        (record, format): (&'a Record<'a>, &'a Format),
        (times, address): (&Times, Option<Address<'_>>),
        detail: Detail,
        event: &mut Event<'a>,
        warnings: &mut Warnings,
    ) -> Option<Applied<'a>> {
        // These are macros so that each field gets code of its own, in which `assign` is a few instructions.
        macro_rules! pick {
            ($slot:expr) => {
                self.pick($slot, record, format)
            };
        }
        macro_rules! assign {
            ($($field:ident)*) => {$(
                if let Some(value) = pick!(Field::$field as usize) {
                    Field::$field.assign(event, value.borrowed()).ok()?;
                }
            )*};
        }
        if matches!(pick!(Slot::COUNTS.0), Some(Value::Bool(false))) {
            return None;
        }
        let mut assumed_utc = false;
        if let Some(value) = pick!(Field::Ts as usize).filter(|value| !value.is_unknown()) {
            event.ts = Some(match self.latest_time.read(value) {
                // Whorl's own events promise RFC 3339 or Unix time.
                Some(time) if !self.is_native || value.as_time().is_some() => time,
                _ if self.is_native => return None,
                _ => times.in_utc_if(format.is_utc).read(value, &mut assumed_utc).ok().filter(time::is_recent)?,
            });
        }
        if let Some(value) = pick!(Field::Ip as usize).filter(|value| !value.is_unknown()) {
            let text = value.as_text()?;
            event.ip = Some(
                address
                    .and_then(|address| address.of(text))
                    .or_else(|| usual_ip(text))
                    .or_else(|| value.as_ip().filter(|_| !text.contains(',')))?,
            );
        }
        assign!(Ja4 Ua Protocol Method Status Cacheable Heuristic Weight Edge);
        // No value of these costs a record.
        if detail == Detail::Whole {
            assign!(Host RequestId Asn Country Verdict HeaderOrder OriginMs Referer);
            remake_stand_in(event);
            if !self.is_native {
                let asn = pick!(Field::Asn as usize).and_then(Value::as_text);
                complete_place(event, asn, pick!(Field::Country as usize).and_then(Value::as_text))?;
            }
        }
        if event.protocol == Some(Protocol::Other) {
            return None;
        }
        let mut target = match pick!(Field::Path as usize) {
            None | Some(Value::Null) => None,
            Some(value) => Some(value.as_text()?),
        };
        if !self.is_native {
            let line = pick!(Slot::REQUEST.0).and_then(Value::as_text);
            target = complete(event, line, target)?;
        }
        if let Some(target) = target {
            Field::Path.assign(event, Value::Text(target.into())).ok()?;
        }
        let ja4 = pick!(Slot::JA4.0);
        let has_ja4 = ja4.is_some_and(|ja4| !ja4.is_unknown());
        if !has_ja4 && !is_surely_request(event, target) {
            return None;
        }
        if matches!(pick!(Slot::REFUSED.0), Some(Value::Bool(true))) {
            event.status = None;
        }
        warnings.assumed_utc |= assumed_utc;
        warnings.coverage.has_empty_ja4 |= !has_ja4 && ja4.is_some();
        warnings.mapped[0] |= self.mapped[0];
        warnings.mapped[1] |= self.mapped[1];
        let forwarded_for = pick!(Slot::FORWARDED_FOR.0).and_then(Value::as_text);
        Some(Applied { forwarded_for, target, query: pick!(Slot::QUERY.0) })
    }

    pub(crate) fn has_time(&self, record: &Record<'_>, format: &Format) -> bool {
        self.pick(Field::Ts as usize, record, format).is_some_and(|time| !time.is_unknown())
    }

    #[inline(always)]
    fn pick<'a>(&self, slot: usize, record: &'a Record<'a>, format: &'a Format) -> Option<&'a Value<'a>> {
        let mut value = &record.get(self.first[slot])?.1;
        if !self.later[slot].is_empty() && value.is_unknown() {
            value = first_known(&self.later[slot], record).unwrap_or(value);
        }
        Some(format.meanings[slot].of(value))
    }
}

#[inline(never)]
fn first_known<'a>(places: &[usize], record: &'a Record<'a>) -> Option<&'a Value<'a>> {
    places.iter().map(|place| &record[*place].1).find(|value| !value.is_unknown())
}

/// As [`request::complete`] does, unless the target is a whole URL. It returns the target, if there is one.
#[inline(always)]
fn complete<'a>(event: &mut Event<'a>, line: Option<&'a str>, target: Option<&'a str>) -> Option<Option<&'a str>> {
    let [method, asked_for, protocol] = line.map_or([None; 3], request::parts);
    if let Some(method) = method.filter(|_| event.method.is_none()) {
        Field::Method.assign(event, Value::Text(method.into())).ok()?;
    }
    if let Some(protocol) = protocol.filter(|_| event.protocol.is_none()) {
        Field::Protocol.assign(event, Value::Text(protocol.into())).ok()?;
    }
    match asked_for.or(target) {
        Some(target) if target.starts_with("http") => None,
        target => Some(target.filter(|target| !Value::Text(Cow::Borrowed(target)).is_unknown())),
    }
}

/// As [`request::complete`] does, unless the network's number has a prefix.
#[inline(always)]
fn complete_place(event: &mut Event<'_>, asn: Option<&str>, country: Option<&str>) -> Option<()> {
    if let Some(country) = country.filter(|country| country.len() == 2 && event.country.is_some()) {
        event.country = Some(request::in_capitals(country));
    }
    asn.is_none_or(|asn| !asn.starts_with("AS")).then_some(())
}

/// Enough for [`crate::evidence::is_request`], wherever the record came from.
#[inline(always)]
fn is_surely_request(event: &Event<'_>, target: Option<&str>) -> bool {
    event.ip.is_some()
        && target.is_some_and(|target| target.starts_with('/'))
        && event.status.is_some_and(|status| (100..600).contains(&status))
}
