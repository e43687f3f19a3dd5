use std::fmt;
use std::str::FromStr;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A moment between 1970 and the year 9999, to the millisecond. Shown as RFC 3339, in UTC.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Timestamp(u64);

/// Why some text is not a [`Timestamp`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[error("expected RFC 3339 with a time zone (2026-01-01T12:00:00Z), or Unix time in s, ms, µs or ns")]
pub struct TimestampError;

impl Timestamp {
    /// 9999-12-30T00:00:00Z, which every time zone can still show.
    const MAX_MILLIS: u64 = 253_402_128_000_000;

    /// From Unix milliseconds. A time past the year 9999 becomes the last one that fits.
    pub fn from_millis(millis: u64) -> Self {
        Self(millis.min(Self::MAX_MILLIS))
    }

    /// As Unix milliseconds.
    pub fn as_millis(self) -> u64 {
        self.0
    }

    /// The wall clock's time.
    pub fn now() -> Self {
        let since_epoch = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        Self::from_millis(since_epoch.as_millis().try_into().unwrap_or(u64::MAX))
    }

    /// How long after `earlier` this is; zero if it is not after it.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_millis(self.0.saturating_sub(earlier.0))
    }

    #[doc(hidden)]
    pub fn minus(self, duration: Duration) -> Self {
        Self(self.0.saturating_sub(duration.as_millis().try_into().unwrap_or(u64::MAX)))
    }

    /// From Unix time in seconds, milliseconds, microseconds or nanoseconds. The size tells the unit: for any time
    /// between 1974 and 5138 only one fits.
    #[doc(hidden)]
    #[inline]
    pub fn from_unix(value: u64) -> Self {
        Self::from_millis(match value {
            0..100_000_000_000 => value * 1000,
            100_000_000_000..100_000_000_000_000 => value,
            100_000_000_000_000..100_000_000_000_000_000 => value / 1000,
            _ => value / 1_000_000,
        })
    }

    /// [`Self::from_unix`] for a number with a fraction.
    #[doc(hidden)]
    pub fn from_unix_float(value: f64) -> Result<Self, TimestampError> {
        match value {
            // A float holds 0.123 s as a little less, so round to microseconds before cutting to milliseconds.
            0.0..1e11 => Ok(Self::from_millis((value * 1e6).round() as u64 / 1000)),
            1e11..1e19 => Ok(Self::from_unix(value as u64)),
            _ => Err(TimestampError),
        }
    }
}

impl FromStr for Timestamp {
    type Err = TimestampError;

    fn from_str(text: &str) -> Result<Self, TimestampError> {
        if let Ok(whole) = text.parse() {
            Ok(Self::from_unix(whole))
        } else if let Ok(time) = text.parse::<jiff::Timestamp>() {
            time.as_millisecond().try_into().map(Self::from_millis).map_err(|_| TimestampError)
        } else {
            Self::from_unix_float(text.parse().map_err(|_| TimestampError)?)
        }
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        jiff::Timestamp::from_millisecond(self.0 as i64).map_err(|_| fmt::Error)?.fmt(f)
    }
}

impl Serialize for Timestamp {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() { serializer.collect_str(self) } else { serializer.serialize_u64(self.0) }
    }
}

impl<'de> Deserialize<'de> for Timestamp {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if deserializer.is_human_readable() {
            String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
        } else {
            u64::deserialize(deserializer).map(Self::from_millis)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_moment_is_that_moment() {
        for text in [
            "2026-01-01T00:00:03.123Z",
            "2026-01-01 01:00:03.123456+01:00",
            "2026-01-01T01:00:03.123+0100",
            "1767225603.123",
            "1767225603123",
            "1767225603123456",
            "1767225603123456789",
        ] {
            assert_eq!(text.parse::<Timestamp>().unwrap().to_string(), "2026-01-01T00:00:03.123Z", "{text}");
        }
    }

    #[test]
    fn what_names_no_moment_is_refused() {
        for text in ["", "-5", "NaN", "inf", "1e30", "2026-01-01T00:00:03", "01/02/2026", "1969-01-01T00:00:00Z"] {
            assert_eq!(text.parse::<Timestamp>(), Err(TimestampError), "{text}");
        }
    }

    #[test]
    fn the_last_moment_can_be_shown() {
        assert_eq!(Timestamp::from_millis(u64::MAX).to_string(), "9999-12-30T00:00:00Z");
    }
}
