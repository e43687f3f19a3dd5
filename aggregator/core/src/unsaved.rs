//! The minutes that history has yet to take.

use std::collections::{BTreeSet, VecDeque};

use whorl_schemas::Ja4;
use whorl_schemas::span::Minute;

use crate::{Counters, Weighted};

/// About 300 MB.
const MAX_ROWS: usize = 1_000_000;

/// Each fingerprint's requests in one minute.
pub type Traffic = Vec<(Ja4, Counters)>;

/// One minute, as history keeps it.
pub struct MinuteRecord {
    pub minute: Minute,
    pub traffic: Traffic,
    pub samples: Vec<Weighted>,
}

impl MinuteRecord {
    pub fn rows(&self) -> usize {
        self.traffic.len() + self.samples.len()
    }
}

#[derive(Default)]
pub(crate) struct Unsaved {
    /// Still in the window, so an outage of up to an hour costs no memory.
    pub(crate) minutes: BTreeSet<Minute>,
    pub(crate) expired: VecDeque<MinuteRecord>,
    pub(crate) lost_minutes: u64,
}

impl Unsaved {
    /// Copies the minutes before `oldest` out of the window.
    pub(crate) fn set_aside(&mut self, oldest: Minute, record: impl FnMut(Minute) -> MinuteRecord) {
        self.expired.extend(self.minutes.extract_if(..oldest, |_| true).map(record));
        while self.expired.iter().map(MinuteRecord::rows).sum::<usize>() > MAX_ROWS {
            self.expired.pop_front();
            self.lost_minutes += 1;
        }
    }
}
