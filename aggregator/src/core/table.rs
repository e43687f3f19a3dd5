use whorl_schemas::span::Minute;
use whorl_snapshot::internal::Totals;

use super::keyed::Keyed;
use super::slice::Slice;
use super::tally::Tally;
use super::{Counters, Dimension, Load, Observation};

/// All keys of one dimension, over whichever minutes have been added and not yet expired.
pub struct Table<D: Dimension> {
    tallies: Keyed<D::Key, Tally>,
    /// For each tally, whether its row is out of date.
    changed: Vec<bool>,
    rows: Vec<(D::Key, Totals)>,
}

impl<D: Dimension> Default for Table<D> {
    fn default() -> Self {
        Self { tallies: Keyed::default(), changed: Vec::new(), rows: Vec::new() }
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

    /// Makes the next few dozen additions quicker, if they are for these keys.
    #[inline]
    pub fn warm(&self, keys: impl Iterator<Item = D::Key> + Clone) {
        self.tallies.warm(keys);
    }

    #[inline]
    fn tally(&mut self, key: D::Key) -> &mut Tally {
        let number = self.tallies.number(key);
        match self.changed.get_mut(number) {
            Some(changed) => *changed = true,
            None => self.changed.push(true),
        }
        &mut self.tallies.entries[number].1
    }

    pub fn keys(&self) -> usize {
        self.tallies.entries.len()
    }

    /// Forgets the minutes before `oldest`, and the keys that had no others.
    pub fn expire(&mut self, oldest: Minute) {
        let tallies = &mut self.tallies.entries;
        let before = tallies.len();
        // From the back, so that the tally which fills a gap has been dealt with already.
        for number in (0..before).rev() {
            if tallies[number].1.expire(oldest) {
                self.changed[number] = true;
                if tallies[number].1.is_empty() {
                    tallies.swap_remove(number);
                    self.changed.pop();
                }
            }
        }
        if tallies.len() < before {
            self.tallies.reindex();
        }
    }

    /// With more than `most` keys, forgets all but the busier half of that many.
    #[inline]
    pub(super) fn shed_past(&mut self, most: usize) {
        if self.keys() > most {
            self.keep_busiest(most / 2);
        }
    }

    #[cold]
    fn keep_busiest(&mut self, count: usize) {
        let reqs = |tally: &Tally| {
            let mut sum = Load::default();
            tally.loads(|_, load| sum.add(load));
            sum.reqs
        };
        let mut all: Vec<_> = self.tallies.entries.drain(..).map(|entry| (reqs(&entry.1), entry)).collect();
        all.select_nth_unstable_by_key(count, |(reqs, _)| std::cmp::Reverse(*reqs));
        self.tallies.entries.extend(all.into_iter().take(count).map(|(_, entry)| entry));
        self.tallies.reindex();
        self.changed = vec![true; count];
    }

    /// Each key's totals. Only those that changed since the last call are worked out again.
    pub fn rows(&mut self) -> &[(D::Key, Totals)] {
        let mut scratch = Vec::new();
        self.rows.truncate(self.tallies.entries.len());
        for (index, changed) in self.changed.iter_mut().enumerate().filter(|(_, changed)| **changed) {
            let (key, tally) = &mut self.tallies.entries[index];
            let row = (*key, tally.totals(&mut scratch));
            match self.rows.get_mut(index) {
                Some(old) => *old = row,
                None => self.rows.push(row),
            }
            *changed = false;
        }
        &self.rows
    }

    /// What [`Self::rows`] last returned.
    pub(super) fn last_rows(&self) -> &[(D::Key, Totals)] {
        &self.rows
    }

    pub(super) fn loads(&self, key: &D::Key, each: impl FnMut(Minute, Load)) {
        if let Some(tally) = self.tallies.get(key) {
            tally.loads(each);
        }
    }

    /// Each key's load before the minute `split`, and from it on.
    pub(super) fn split_loads(&self, split: Minute) -> impl Iterator<Item = (D::Key, [Load; 2])> {
        self.tallies.entries.iter().map(move |(key, tally)| {
            let mut parts = [Load::default(); 2];
            tally.loads(|minute, load| parts[usize::from(minute >= split)].add(load));
            (*key, parts)
        })
    }

    /// Each key's totals, with each tally's memory released as soon as it has given them.
    pub fn into_rows(self) -> impl Iterator<Item = (D::Key, Totals)> {
        let mut scratch = Vec::new();
        self.tallies.entries.into_iter().map(move |(key, mut tally)| (key, tally.totals(&mut scratch)))
    }

    /// The keys that were seen in one minute, with their counters for it.
    pub fn minute(&self, minute: Minute) -> impl Iterator<Item = (D::Key, Counters)> {
        let counters =
            self.tallies.entries.iter().map(move |(key, tally)| (*key, tally.counters(|other| other == minute)));
        counters.filter(|(_, counters)| counters.reqs > 0)
    }

    /// Hands over slices that merge back into an equal table.
    pub(super) fn slices(&self, mut each: impl FnMut(D::Key, Minute, &Slice)) {
        self.tallies.entries.iter().for_each(|(key, tally)| tally.slices(|minute, slice| each(*key, minute, slice)));
    }
}
