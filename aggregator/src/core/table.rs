use indexmap::IndexMap;
use whorl_schemas::span::Minute;
use whorl_snapshot::internal::Totals;

use super::slice::Slice;
use super::tally::Tally;
use super::{Counters, Dimension, Observation};

/// All keys of one dimension, over whichever minutes have been added and not yet expired.
pub struct Table<D: Dimension> {
    tallies: IndexMap<D::Key, Tally, foldhash::fast::RandomState>,
    /// For each tally, whether its row is out of date.
    changed: Vec<bool>,
    rows: Vec<(D::Key, Totals)>,
}

impl<D: Dimension> Default for Table<D> {
    fn default() -> Self {
        Self { tallies: IndexMap::default(), changed: Vec::new(), rows: Vec::new() }
    }
}

impl<D: Dimension> Table<D> {
    #[inline]
    pub fn add(&mut self, key: D::Key, minute: Minute, observation: &Observation) {
        self.tally(key).add(minute, observation);
    }

    pub(super) fn merge(&mut self, key: D::Key, minute: Minute, slice: &Slice) {
        self.tally(key).merge(minute, slice);
    }

    #[inline]
    fn tally(&mut self, key: D::Key) -> &mut Tally {
        let entry = self.tallies.entry(key);
        match self.changed.get_mut(entry.index()) {
            Some(changed) => *changed = true,
            None => self.changed.push(true),
        }
        entry.or_default()
    }

    /// Forgets the minutes before `oldest`, and the keys that had no others.
    pub fn expire(&mut self, oldest: Minute) {
        // From the back, so that the tally which fills a gap has been dealt with already.
        for index in (0..self.tallies.len()).rev() {
            if self.tallies[index].expire(oldest) {
                self.changed[index] = true;
                if self.tallies[index].is_empty() {
                    self.tallies.swap_remove_index(index);
                    self.changed.pop();
                }
            }
        }
    }

    /// Each key's totals. Only those that changed since the last call are worked out again.
    pub fn rows(&mut self) -> &[(D::Key, Totals)] {
        let mut scratch = Vec::new();
        self.rows.truncate(self.tallies.len());
        for (index, changed) in self.changed.iter_mut().enumerate().filter(|(_, changed)| **changed) {
            let Some((key, tally)) = self.tallies.get_index_mut(index) else { break };
            let row = (*key, tally.totals(&mut scratch));
            match self.rows.get_mut(index) {
                Some(old) => *old = row,
                None => self.rows.push(row),
            }
            *changed = false;
        }
        &self.rows
    }

    /// Each key's totals, with each tally's memory released as soon as it has given them.
    pub fn into_rows(self) -> impl Iterator<Item = (D::Key, Totals)> {
        let mut scratch = Vec::new();
        self.tallies.into_iter().map(move |(key, mut tally)| (key, tally.totals(&mut scratch)))
    }

    /// The keys that were seen in one minute, with their counters for it.
    pub fn minute(&self, minute: Minute) -> impl Iterator<Item = (D::Key, Counters)> {
        let counters = self.tallies.iter().map(move |(key, tally)| (*key, tally.counters(|other| other == minute)));
        counters.filter(|(_, counters)| counters.reqs > 0)
    }

    /// Hands over slices that merge back into an equal table.
    pub(super) fn slices(&self, mut each: impl FnMut(D::Key, Minute, &Slice)) {
        self.tallies.iter().for_each(|(key, tally)| tally.slices(|minute, slice| each(*key, minute, slice)));
    }
}
