//! The few spellings of a time that nearly all logs use, read by position.

use std::cell::Cell;

use whorl_schemas::Timestamp;

use super::is_recent;
use crate::value::Value;

/// Remembers one time, since a busy log has many lines to a second.
#[derive(Debug, Default)]
pub(crate) struct LatestTime(Cell<(Spelling, Option<Timestamp>)>);

/// All of a text of 16 to 32 bytes: its length, its start and its end.
type Spelling = (usize, [u8; 16], [u8; 16]);

impl LatestTime {
    /// What [`super::Times::read`] gives, for Unix time as a number, nginx's `$time_local` and RFC 3339.
    #[inline(always)]
    pub(crate) fn read(&self, value: &Value<'_>) -> Option<Timestamp> {
        let bytes = value.as_text().unwrap_or_default().as_bytes();
        let (Some(start), Some(end), ..=32) = (bytes.first_chunk(), bytes.last_chunk(), bytes.len()) else {
            return usual(value);
        };
        let spelling = (bytes.len(), *start, *end);
        if self.0.get().0 != spelling {
            self.0.set((spelling, usual(value)));
        }
        self.0.get().1
    }
}

#[inline(never)]
fn usual(value: &Value<'_>) -> Option<Timestamp> {
    let time = match value {
        Value::Text(text) => {
            let millis = local(text.as_bytes()).or_else(|| rfc_3339(text.as_bytes()))?;
            Timestamp::from_millis(millis.try_into().ok()?)
        }
        number => number.as_time()?,
    };
    Some(time).filter(is_recent)
}

/// `01/Jan/2026:12:00:03 +0100`
fn local(text: &[u8]) -> Option<i64> {
    const MONTHS: [[u8; 3]; 12] =
        [*b"Jan", *b"Feb", *b"Mar", *b"Apr", *b"May", *b"Jun", *b"Jul", *b"Aug", *b"Sep", *b"Oct", *b"Nov", *b"Dec"];
    let text: &[u8; 26] = text.try_into().ok()?;
    if [text[2], text[6], text[11], text[20]] != *b"//: " {
        return None;
    }
    let month = MONTHS.iter().position(|name| *name == [text[3], text[4], text[5]])? as i64 + 1;
    let days = days(100 * pair(text, 7)? + pair(text, 9)?, month, pair(text, 0)?)?;
    Some(1000 * (86_400 * days + clock(&text[12..])? - offset(text[21], pair(text, 22)?, pair(text, 24)?)?))
}

/// `2026-01-01T12:00:03.123+01:00`
fn rfc_3339(text: &[u8]) -> Option<i64> {
    let (start, mut rest) = text.split_first_chunk::<19>()?;
    if [start[4], start[7], start[10]] != *b"--T" {
        return None;
    }
    let mut millis = 0;
    if let [b'.', fraction @ ..] = rest {
        let digits = fraction.iter().position(|byte| !byte.is_ascii_digit()).filter(|count| (1..=9).contains(count))?;
        millis =
            fraction[..digits].iter().zip([100, 10, 1]).map(|(digit, worth)| i64::from(digit - b'0') * worth).sum();
        rest = &fraction[digits..];
    }
    let offset = match rest {
        [b'Z'] => 0,
        [sign, _, _, b':', _, _] => offset(*sign, pair(rest, 1)?, pair(rest, 4)?)?,
        _ => return None,
    };
    let days = days(100 * pair(start, 0)? + pair(start, 2)?, pair(start, 5)?, pair(start, 8)?)?;
    Some(1000 * (86_400 * days + clock(&start[11..])? - offset) + millis)
}

#[inline(always)]
fn pair(text: &[u8], at: usize) -> Option<i64> {
    let [tens, ones] = [text[at], text[at + 1]].map(|digit| i64::from(digit.wrapping_sub(b'0')));
    (tens < 10 && ones < 10).then_some(10 * tens + ones)
}

/// Since 1970. In these years, every fourth is a leap year.
#[inline(always)]
fn days(year: i64, month: i64, day: i64) -> Option<i64> {
    const BEFORE: [i64; 13] = [0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365];
    if !(1970..2100).contains(&year) || !(1..=12).contains(&month) {
        return None;
    }
    let before = |month: i64| BEFORE[month as usize - 1] + i64::from(month > 2 && year % 4 == 0);
    let is_day = (1..=before(month + 1) - before(month)).contains(&day);
    is_day.then(|| 365 * (year - 1970) + (year - 1969) / 4 + before(month) + day - 1)
}

/// In seconds.
#[inline(always)]
fn clock(text: &[u8]) -> Option<i64> {
    let hour = pair(text, 0).filter(|hour| *hour < 24)?;
    let minute = pair(text, 3).filter(|minute| *minute < 60)?;
    let second = pair(text, 6).filter(|second| *second < 60)?;
    (text[2] == b':' && text[5] == b':').then_some(3600 * hour + 60 * minute + second)
}

#[inline(always)]
fn offset(sign: u8, hours: i64, minutes: i64) -> Option<i64> {
    let seconds = (hours < 24 && minutes < 60).then_some(3600 * hours + 60 * minutes)?;
    match sign {
        b'+' => Some(seconds),
        b'-' => Some(-seconds),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::time::Times;

    #[test]
    fn whatever_it_reads_the_plain_reader_reads_alike() {
        let forms = ["%d/%b/%Y:%H:%M:%S ~", "%Y-%m-%dT%H:%M:%S%.f^", "%Y-%m-%dT%H:%M:%S%.3fZ", "%Y-%m-%dT%H:%M:%SZ"];
        let mut random = fastrand::Rng::with_seed(1);
        let latest = LatestTime::default();
        for round in 0..60_000 {
            let time = jiff::Timestamp::new(random.i64(200_000_000..4_000_000_000), random.i32(0..1_000_000_000));
            let [offset, with_colon] =
                [["+0000", "+00:00"], ["-0930", "-09:30"], ["+1245", "+12:45"]][random.usize(..3)];
            let form = forms[round % 4].replace('~', offset).replace('^', with_colon);
            let mut text = time.unwrap().strftime(&form).to_string();
            let changes = round / 4 % 3;
            for _ in 0..changes {
                let at = random.usize(..text.len());
                text.replace_range(at..=at, ["0", "1", "2", "3", "6", "9", ":", "-", " ", ""][random.usize(..10)]);
            }
            let value = Value::Text(text.into());
            let mut assumed_utc = false;
            let plain = Times::default().read(&value, &mut assumed_utc).ok();
            match latest.read(&value) {
                None => assert!(changes > 0, "{value} missed the quick path"),
                found => assert_eq!((found, false), (plain, assumed_utc), "{value}"),
            }
        }
    }
}
