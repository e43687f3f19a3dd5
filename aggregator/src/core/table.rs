use serde::{Deserialize, Serialize};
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
    /// For each tally, the last minute of which it may lack requests, if that has not expired.
    gaps: Vec<Minute>,
    /// The last minute of any key that was shed. Whichever key is added after that may be one of those.
    shed_through: Minute,
    rows: Vec<(D::Key, Totals)>,
}

const NO_GAP: Minute = Minute(0);

/// What a table has forgotten to stay within its limit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shed {
    pub keys: u64,
    pub requests: u64,
}

impl Shed {
    pub(super) fn add(&mut self, other: Self) {
        *self =
            Self { keys: self.keys.saturating_add(other.keys), requests: self.requests.saturating_add(other.requests) };
    }
}

impl<D: Dimension> Default for Table<D> {
    fn default() -> Self {
        Self {
            tallies: Keyed::default(),
            changed: Vec::new(),
            gaps: Vec::new(),
            shed_through: NO_GAP,
            rows: Vec::new(),
        }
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
            None => {
                self.changed.push(true);
                self.gaps.push(self.shed_through);
            }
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
            if self.gaps[number] != NO_GAP && self.gaps[number] < oldest {
                (self.gaps[number], self.changed[number]) = (NO_GAP, true);
            }
            if tallies[number].1.expire(oldest) {
                self.changed[number] = true;
                if tallies[number].1.is_empty() {
                    tallies.swap_remove(number);
                    self.gaps.swap_remove(number);
                    self.changed.pop();
                }
            }
        }
        if self.shed_through < oldest {
            self.shed_through = NO_GAP;
        }
        if tallies.len() < before {
            self.tallies.reindex();
        }
    }

    /// With more than `most` keys, forgets the quietest until a quarter of the room is free.
    #[inline]
    pub(super) fn shed_past(&mut self, most: usize) -> Shed {
        if self.keys() > most { self.keep_busiest(most - most / 4) } else { Shed::default() }
    }

    /// Among equals the older stay, so that a flood of one-offs mostly displaces itself.
    #[cold]
    fn keep_busiest(&mut self, count: usize) -> Shed {
        let reqs = |(_, tally): &(D::Key, Tally)| {
            let mut sum = Load::default();
            tally.loads(|_, load| sum.add(load));
            sum.reqs
        };
        let all: Vec<u64> = self.tallies.entries.iter().map(reqs).collect();
        let bar = *all.clone().select_nth_unstable_by(count, |a, b| b.cmp(a)).1;
        let mut room_at_bar = count - all.iter().filter(|reqs| **reqs > bar).count();
        let (mut shed, mut kept) = (Shed::default(), 0);
        for (number, requests) in all.into_iter().enumerate() {
            if requests > bar || requests == bar && room_at_bar > 0 {
                room_at_bar -= usize::from(requests == bar);
                self.tallies.entries.swap(kept, number);
                self.gaps[kept] = self.gaps[number];
                kept += 1;
            } else {
                self.tallies.entries[number].1.loads(|minute, _| self.shed_through = self.shed_through.max(minute));
                shed.add(Shed { keys: 1, requests });
            }
        }
        self.tallies.entries.truncate(count);
        self.tallies.reindex();
        self.gaps.truncate(count);
        self.changed = vec![true; count];
        shed
    }

    /// Each key's totals. Only those that changed since the last call are worked out again.
    pub fn rows(&mut self) -> &[(D::Key, Totals)] {
        let mut scratch = Vec::new();
        self.rows.truncate(self.tallies.entries.len());
        for (index, changed) in self.changed.iter_mut().enumerate().filter(|(_, changed)| **changed) {
            let (key, tally) = &mut self.tallies.entries[index];
            let row = (*key, Totals { partial: self.gaps[index] != NO_GAP, ..tally.totals(&mut scratch) });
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

    /// The keys that may lack requests, each with the last such minute. `None` stands for those still to come.
    pub(super) fn gaps(&self) -> impl Iterator<Item = (Option<D::Key>, Minute)> {
        let of_keys = self.tallies.entries.iter().map(|(key, _)| Some(*key)).zip(self.gaps.iter().copied());
        of_keys.chain([(None, self.shed_through)]).filter(|(_, through)| *through != NO_GAP)
    }

    /// Takes back one of [`Self::gaps`], after the slices.
    pub(super) fn restore_gap(&mut self, key: Option<D::Key>, through: Minute) {
        match key.map(|key| self.tallies.find_number(&key)) {
            None => self.shed_through = through,
            Some(Some(number)) => (self.gaps[number], self.changed[number]) = (through, true),
            Some(None) => {}
        }
    }

    /// Hands over slices that merge back into an equal table.
    pub(super) fn slices(&self, mut each: impl FnMut(D::Key, Minute, &Slice)) {
        self.tallies.entries.iter().for_each(|(key, tally)| tally.slices(|minute, slice| each(*key, minute, slice)));
    }
}

#[cfg(test)]
mod tests {
    use whorl_snapshot::internal::Source;

    use super::*;
    use crate::core::ByAddress;

    #[test]
    fn a_key_is_partial_only_while_what_was_shed_before_it_is_in_the_window() {
        let mut table = Table::<ByAddress>::default();
        let add = |table: &mut Table<_>, key, minute, weight| {
            table.add(Source(key), Minute(minute), &Observation { values: [None; 3], facts: [None; 6], weight });
        };
        let partial = |table: &mut Table<ByAddress>| {
            table.rows().iter().filter(|it| it.1.partial).map(|it| it.0.0).collect::<Vec<_>>()
        };
        [(1, 20, 5), (2, 10, 1), (3, 11, 1), (4, 12, 1), (5, 20, 2)]
            .into_iter()
            .for_each(|it| add(&mut table, it.0, it.1, it.2));
        assert_eq!(table.shed_past(4), Shed { keys: 2, requests: 2 });
        add(&mut table, 4, 20, 1);
        table.expire(Minute(12));
        assert_eq!(partial(&mut table), [4]);
        table.expire(Minute(13));
        add(&mut table, 6, 20, 1);
        assert_eq!(partial(&mut table), [0; 0]);
    }
}
