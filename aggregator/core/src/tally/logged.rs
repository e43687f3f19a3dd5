//! Sums as logs of the words that slices have. They are the quickest to add to, and take any minutes.

use whorl_schemas::span::Minute;

use crate::Counters;
use crate::distinct::Distinct;
use crate::log::{Log, Scratch};
use crate::sighting::Count;
use crate::slice::Kind;

#[derive(Default)]
pub(crate) struct Logged {
    pub(super) counts: Log,
    /// Of all of `counts`.
    pub(super) total: Counters,
    pub(super) distinct: [Distinct; 3],
}

impl Logged {
    /// Adds the counts or marks in `scratch.words`.
    #[inline]
    pub(super) fn add(&mut self, kind: Kind, scratch: &mut Scratch) {
        if let Kind::Marks(index) = kind {
            return self.distinct[usize::from(index)].add(scratch);
        }
        scratch.words.iter().for_each(|word| self.total.add(Count::of_word(*word)));
        self.counts.append(scratch, sum_counts);
    }

    pub(super) fn lists(&self, mut each: impl FnMut(Kind, &[u64])) {
        each(Kind::Counts, self.counts.words());
        (0..).zip(&self.distinct).for_each(|(index, distinct)| each(Kind::Marks(index), distinct.marks()));
    }

    pub(super) fn compact(&mut self, scratch: &mut Scratch) {
        self.distinct.iter_mut().for_each(|distinct| distinct.compact(scratch));
        scratch.words.clear();
        self.counts.compact(scratch, sum_counts);
    }

    pub(super) fn expire(&mut self, oldest: Minute) -> Option<Minute> {
        let of_counts = self.counts.expire(oldest, |word| self.total.subtract(Count::of_word(word)));
        self.distinct.iter_mut().filter_map(|distinct| distinct.expire(oldest)).chain(of_counts).min()
    }
}

fn sum_counts(scratch: &mut Scratch) {
    let words = std::mem::replace(&mut scratch.words, std::mem::take(&mut scratch.spare));
    scratch.words.clear();
    write_sums(words.iter().map(|word| Count::of_word(*word)), scratch);
    scratch.spare = words;
}

/// Appends to `scratch.words` one count for each kind of facts in each run of one minute.
#[inline]
pub(super) fn write_sums(counts: impl Iterator<Item = Count>, Scratch { words, places, sums, .. }: &mut Scratch) {
    for count in counts {
        if sums.last().is_some_and(|last| last.minute != count.minute) {
            sums.drain(..).for_each(|sum| sum.write(words));
        }
        let place = &mut places[count.facts.kind()];
        match sums.get_mut(usize::from(*place)) {
            Some(sum) if sum.facts == count.facts => sum.weight = sum.weight.saturating_add(count.weight),
            _ => {
                *place = sums.len() as u16;
                sums.push(count);
            }
        }
    }
    sums.drain(..).for_each(|sum| sum.write(words));
}
