use serde::{Deserialize, Serialize};
use whorl_schemas::span::Minute;
use whorl_snapshot::internal::{Habits, Rows, Totals};

use crate::busiest::Busiest;
use crate::keyed::{Keyed, WARM_BATCH};
use crate::log::Scratch;
use crate::message::Writer;
use crate::sighting::{Count, minute_of};
use crate::slice::{Kind, Slice};
use crate::tally::Tally;
use crate::{Dimension, Sighting, habits};

/// All keys of one dimension, over whichever minutes have been added and not yet expired.
pub struct Table<D: Dimension> {
    entries: Keyed<D::Key, Entry>,
    /// For each entry, whether its row is out of date.
    changed: Vec<bool>,
    /// The keys that had a row, and have been forgotten since.
    gone: Vec<D::Key>,
    /// The last minute of any key that was shed. Whichever key is added after that may be one of those.
    shed_through: Minute,
    scratch: Scratch,
}

/// The small fields spare a visit to the tally's own memory, when all keys are gone through.
struct Entry {
    tally: Tally,
    oldest: Minute,
    /// Up to `u32::MAX`.
    reqs: u32,
    /// The last minute of which it may lack requests, if that has not expired.
    gap: Minute,
    has_row: bool,
}

const NO_GAP: Minute = Minute(0);

/// What a table has forgotten to stay within its limit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shed {
    pub keys: u64,
    pub requests: u64,
}

impl Shed {
    pub(crate) fn add(&mut self, other: Self) {
        *self =
            Self { keys: self.keys.saturating_add(other.keys), requests: self.requests.saturating_add(other.requests) };
    }
}

impl<D: Dimension> Default for Table<D> {
    fn default() -> Self {
        let entries = Keyed::default();
        let scratch = Scratch::new(D::LG_K);
        Self { entries, changed: Vec::new(), gone: Vec::new(), shed_through: NO_GAP, scratch }
    }
}

impl<D: Dimension> Table<D> {
    /// One that spends some memory to save time.
    pub fn roomy() -> Self {
        Self { scratch: Scratch::new(D::LG_K).roomy(), ..Self::default() }
    }

    pub fn add(&mut self, sightings: &[(D::Key, Sighting)]) {
        for batch in sightings.chunks(WARM_BATCH) {
            self.warm(batch.iter().map(|(key, _)| *key));
            for (key, sighting) in batch {
                let (tally, scratch) = self.tally(*key, sighting.minute(), sighting.count().weight);
                tally.add(*sighting, scratch);
            }
        }
    }

    /// Leaves out the minutes before `oldest`.
    pub(crate) fn merge(&mut self, slices: &[(D::Key, Slice<'_>)], oldest: Minute) {
        for batch in slices.chunks(WARM_BATCH) {
            self.warm(batch.iter().map(|(key, _)| *key));
            for (key, slice) in batch {
                let runs = slice.runs(|minute| minute >= oldest);
                runs.filter(|(is_inside, _)| *is_inside).for_each(|(_, run)| self.merge_one(*key, run));
            }
        }
    }

    #[inline]
    pub(crate) fn merge_one(&mut self, key: D::Key, slice: Slice<'_>) {
        let step = if slice.kind == Kind::Sightings { 3 } else { 1 };
        let oldest = slice.words().step_by(step).min().map_or(Minute(0), minute_of);
        let mut reqs = 0;
        slice.counts(|count| reqs += count.weight);
        let (tally, scratch) = self.tally(key, oldest, reqs);
        tally.merge(slice, scratch);
    }

    pub(crate) fn merge_table(&mut self, other: Self) {
        for (key, entry) in other.entries.entries {
            let (tally, scratch) = self.tally(key, entry.oldest, entry.reqs.into());
            tally.merge_tally(&entry.tally, scratch);
        }
    }

    /// Makes the next few dozen additions quicker, if they are for these keys.
    #[inline]
    pub(crate) fn warm(&self, keys: impl Iterator<Item = D::Key>) {
        self.entries.warm(keys, |entry| u64::from(entry.reqs) | entry.tally.last_word());
    }

    /// For adding `reqs` requests, from the minute `oldest` on.
    #[inline(always)]
    fn tally(&mut self, key: D::Key, oldest: Minute, reqs: u64) -> (&mut Tally, &mut Scratch) {
        let new = || Entry { tally: Tally::default(), oldest, reqs: 0, gap: self.shed_through, has_row: false };
        let number = self.entries.number(key, new);
        match self.changed.get_mut(number) {
            Some(changed) => *changed = true,
            None => self.changed.push(true),
        }
        let entry = &mut self.entries.entries[number].1;
        entry.oldest = entry.oldest.min(oldest);
        entry.reqs = capped(u64::from(entry.reqs) + reqs);
        (&mut entry.tally, &mut self.scratch)
    }

    pub fn keys(&self) -> usize {
        self.entries.entries.len()
    }

    /// Forgets the minutes before `oldest`, and the keys that had no others.
    pub fn expire(&mut self, oldest: Minute) {
        // From the back, so that the entry which fills a hole has been dealt with already.
        for number in (0..self.keys()).rev() {
            let entry = &mut self.entries.entries[number].1;
            if entry.gap != NO_GAP && entry.gap < oldest {
                entry.gap = NO_GAP;
                self.changed[number] = true;
            }
            if entry.oldest >= oldest {
                continue;
            }
            if let Some(left) = entry.tally.expire(oldest) {
                entry.oldest = left;
                entry.reqs = capped(entry.tally.reqs());
                self.changed[number] = true;
            } else {
                let (key, entry) = self.entries.swap_remove(number);
                self.changed.swap_remove(number);
                self.gone.extend(entry.has_row.then_some(key));
            }
        }
        if self.shed_through < oldest {
            self.shed_through = NO_GAP;
        }
    }

    /// With more than `most` keys, forgets the quietest until a quarter of the room is free.
    #[inline]
    pub(crate) fn shed_past(&mut self, most: usize) -> Shed {
        if self.keys() <= most {
            return Shed::default();
        }
        self.keep(Busiest::of(&[self], Busiest::left_by_shedding(most))[0])
    }

    /// Forgets the others.
    #[cold]
    pub(crate) fn keep(&mut self, mut busiest: Busiest) -> Shed {
        let mut shed = Shed::default();
        let mut was_changed = std::mem::take(&mut self.changed).into_iter();
        self.entries.retain(|key, entry| {
            let stays = busiest.takes(entry.reqs);
            let is_changed = was_changed.next();
            if stays {
                self.changed.extend(is_changed);
            } else {
                entry.tally.counts(|count| self.shed_through = self.shed_through.max(count.minute));
                shed.add(Shed { keys: 1, requests: entry.tally.reqs() });
                self.gone.extend(entry.has_row.then_some(*key));
            }
            stays
        });
        shed
    }

    /// Those of each key.
    pub(crate) fn requests(&self) -> impl Iterator<Item = u32> {
        self.entries.entries.iter().map(|(_, entry)| entry.reqs)
    }

    /// About how many rows [`Self::changes`] would write.
    pub(crate) fn changed(&self) -> usize {
        self.gone.len() + self.changed.iter().filter(|changed| **changed).count()
    }

    /// Writes the rows that have changed, come or gone since the last call.
    pub fn changes(&mut self, rows: &mut Rows) {
        if self.changed() > 0 {
            self.changes_within(Busiest::of(&[self], D::MAX_ROWS)[0], rows);
        }
    }

    /// The same, where only the `busiest` keys may have rows.
    pub(crate) fn changes_within(&mut self, mut busiest: Busiest, rows: &mut Rows) {
        std::mem::take(&mut self.gone).into_iter().for_each(|key| Self::remove_row(rows, key));
        let mut loads = Vec::new();
        for (changed, (key, entry)) in self.changed.iter_mut().zip(&mut self.entries.entries) {
            let has_room = D::MAX_ROWS == usize::MAX || busiest.takes(entry.reqs);
            let is_changed = std::mem::take(changed);
            if !is_changed && (D::MAX_ROWS == usize::MAX || has_room == entry.has_row) {
                continue;
            }
            let totals = has_room.then(|| entry.tally.totals(&mut self.scratch, true)).filter(D::deserves_row);
            let had_row = std::mem::replace(&mut entry.has_row, totals.is_some());
            if let Some(totals) = totals {
                D::write_row(rows, *key, &Totals { partial: entry.gap != NO_GAP, ..totals });
                if let Some(write) = D::WRITE_HABITS {
                    write(rows, *key, &habits::of(&entry.tally, &totals, &mut loads));
                }
            } else if had_row {
                Self::remove_row(rows, *key);
            }
        }
    }

    /// Makes the next changes those from a snapshot with no rows.
    pub(crate) fn forget_rows(&mut self) {
        self.gone.clear();
        self.changed.fill(true);
        self.entries.entries.iter_mut().for_each(|(_, entry)| entry.has_row = false);
    }

    fn remove_row(rows: &mut Rows, key: D::Key) {
        D::write_row(rows, key, &Totals::default());
        if let Some(write) = D::WRITE_HABITS {
            write(rows, key, &Habits::default());
        }
    }

    /// Each key's totals, with each tally's memory released as soon as it has given them.
    pub fn into_rows(mut self) -> impl Iterator<Item = (D::Key, Totals)> {
        let entries = self.entries.entries.into_iter();
        entries.map(move |(key, mut entry)| (key, entry.tally.totals(&mut self.scratch, false)))
    }

    /// Hands over parts that add up to each minute's requests of one key.
    pub(crate) fn counts(&self, key: &D::Key, each: impl FnMut(Count)) {
        if let Some(number) = self.entries.find_number(key) {
            self.entries.entries[number].1.tally.counts(each);
        }
    }

    pub(crate) fn tallies(&self) -> impl Iterator<Item = (D::Key, &Tally)> {
        self.entries.entries.iter().map(|(key, entry)| (*key, &entry.tally))
    }

    /// The keys that may lack requests, each with the last such minute. `None` stands for those still to come.
    pub(crate) fn gaps(&self) -> impl Iterator<Item = (Option<D::Key>, Minute)> {
        let of_keys = self.entries.entries.iter().map(|(key, entry)| (Some(*key), entry.gap));
        of_keys.chain([(None, self.shed_through)]).filter(|(_, through)| *through != NO_GAP)
    }

    /// Takes back one of [`Self::gaps`], after the slices.
    pub(crate) fn restore_gap(&mut self, key: Option<D::Key>, through: Minute) {
        match key.map(|key| self.entries.find_number(&key)) {
            None => self.shed_through = self.shed_through.max(through),
            Some(Some(number)) => {
                self.entries.entries[number].1.gap = through;
                self.changed[number] = true;
            }
            Some(None) => {}
        }
    }

    /// Writes slices that merge back into equal tallies.
    pub(crate) fn dump(&self, tag: u8, writer: &mut Writer<impl FnMut(Vec<u8>)>) {
        self.tallies().for_each(|(key, tally)| writer.tally(tag, key, tally));
    }
}

#[inline(always)]
fn capped(reqs: u64) -> u32 {
    reqs.try_into().unwrap_or(u32::MAX)
}

#[cfg(test)]
mod tests {
    use whorl_snapshot::internal::Source;

    use super::*;
    use crate::{ByAddress, Facts};

    #[test]
    fn a_key_is_partial_only_while_what_was_shed_before_it_is_in_the_window() {
        let mut table = Table::<ByAddress>::default();
        let add = |table: &mut Table<ByAddress>, key, minute, weight| {
            table.add(&[(Source(key), Sighting::new(Minute(minute), [None; 3], Facts::default(), weight))]);
        };
        let partial = |table: &mut Table<ByAddress>| table.gaps().filter_map(|it| Some(it.0?.0)).collect::<Vec<_>>();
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
