//! Minutes, and the run of them that makes a window. Internal.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::Timestamp;

/// A minute of Unix time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Minute(pub u32);

impl Minute {
    pub fn of(time: Timestamp) -> Self {
        // The last timestamp is in minute 4,223,368,800, which fits.
        Self((time.as_millis() / 60_000) as u32)
    }

    pub fn start(self) -> Timestamp {
        Timestamp::from_millis(u64::from(self.0) * 60_000)
    }
}

/// The minutes that count toward the signals at one moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    pub oldest: Minute,
    pub newest: Minute,
}

impl Span {
    pub const MINUTES: u32 = 60;
    /// Edge clocks drift; an event this far ahead waits for its minute instead of being skipped.
    pub const MAX_SKEW: Duration = Duration::from_secs(5 * 60);

    /// The window at `time`: its minute and the 59 before it.
    pub fn at(time: Timestamp) -> Self {
        Self::ending(Minute::of(time), Self::MINUTES)
    }

    pub fn ending(newest: Minute, minutes: u32) -> Self {
        Self { oldest: Minute(newest.0.saturating_sub(minutes.saturating_sub(1))), newest }
    }

    pub fn contains(self, minute: Minute) -> bool {
        (self.oldest..=self.newest).contains(&minute)
    }
}

/// Where a service takes the end of its window from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clock {
    Wall,
    /// `--at`: time stands still, to study an old log.
    Pinned(Timestamp),
}

impl Clock {
    /// The time on this clock when the wall clock says `wall`.
    pub fn at(self, wall: Timestamp) -> Timestamp {
        match self {
            Self::Wall => wall,
            Self::Pinned(time) => time,
        }
    }

    pub fn now(self) -> Timestamp {
        self.at(Timestamp::now())
    }
}
