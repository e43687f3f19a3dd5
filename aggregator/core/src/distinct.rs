//! A count of distinct values from which old minutes can be taken away.
//!
//! Sixty sketches for every busy key would take gigabytes. Instead a log holds marks, each a value under its minute, and
//! only those that some later window can need: the newest 129 values, which tell whether a count is still exact, and
//! each that would raise a register of the sketch of all newer ones. So a count depends on the set of values alone.

use whorl_schemas::span::Minute;

use crate::log::{Log, Scratch, SmallSet};
use crate::sketch::Sketch;

/// Distinct counts are exact up to this. It is part of what a stored log means.
pub(crate) const EXACT_UP_TO: usize = 128;

#[derive(Default)]
pub(crate) struct Distinct {
    marks: Log,
    /// Of all marks.
    sketch: Option<Box<Sketch>>,
    /// `None` while it is out of date.
    count: Option<u32>,
}

impl Distinct {
    pub(crate) fn marks(&self) -> &[u64] {
        self.marks.words()
    }

    /// Adds the marks in `scratch.words`.
    #[inline]
    pub(crate) fn add(&mut self, scratch: &mut Scratch) {
        let is_changed = match &mut self.sketch {
            Some(sketch) => scratch.words.iter().fold(false, |raised, mark| sketch.raise(*mark) | raised),
            None => !scratch.words.is_empty(),
        };
        self.count = self.count.filter(|_| !is_changed);
        self.marks.append(scratch, keep_needed);
    }

    pub(crate) fn compact(&mut self, scratch: &mut Scratch) {
        scratch.words.clear();
        self.marks.compact(scratch, keep_needed);
    }

    /// Forgets the minutes before `oldest`, and returns the oldest that is left.
    pub(crate) fn expire(&mut self, oldest: Minute) -> Option<Minute> {
        self.marks.expire(oldest, |_| {
            self.sketch = None;
            self.count = None;
        })
    }

    /// With `will_change`, it prepares for the next time.
    pub(crate) fn count(&mut self, scratch: &mut Scratch, will_change: bool) -> u32 {
        let count = self.count.unwrap_or_else(|| self.work_out(scratch, will_change));
        *self.count.insert(count)
    }

    fn work_out(&mut self, scratch: &mut Scratch, will_change: bool) -> u32 {
        let marks = self.marks.words();
        let sketch = match &mut self.sketch {
            Some(sketch) => &mut **sketch,
            None => {
                scratch.seen.clear();
                let mut exact = 0;
                if marks.iter().all(|mark| {
                    exact += usize::from(scratch.seen.insert(*mark));
                    exact <= EXACT_UP_TO
                }) {
                    return exact as u32;
                }
                let sketch = &mut scratch.sketch;
                sketch.clear();
                marks.iter().for_each(|mark| _ = sketch.raise(*mark));
                // It is kept between ticks if it takes at most half of the log's memory.
                let is_kept = will_change && 4 * marks.len() >= sketch.registers();
                if is_kept { &mut **self.sketch.insert(Box::new(sketch.clone())) } else { sketch }
            }
        };
        estimate(sketch)
    }
}

/// For more values than are counted exactly.
pub(crate) fn estimate(sketch: &mut Sketch) -> u32 {
    (sketch.estimate().round() as u32).max(EXACT_UP_TO as u32 + 1)
}

/// Moves the newest mark of each value to the back, until there are more than are counted exactly. Returns how many are
/// left unread at the front, and where those that it kept start.
///
/// Each is moved to where the next one kept belongs, needed or not, since a branch could not be predicted.
#[inline]
pub(crate) fn keep_newest(marks: &mut [u64], seen: &mut SmallSet) -> (usize, usize) {
    let mut unread = marks.len();
    let mut first_kept = marks.len();
    seen.clear();
    while unread > 0 && marks.len() - first_kept <= EXACT_UP_TO {
        unread -= 1;
        let mark = marks[unread];
        marks[first_kept - 1] = mark;
        first_kept -= usize::from(seen.insert(mark));
    }
    (unread, first_kept)
}

fn keep_needed(Scratch { words, seen, sketch, .. }: &mut Scratch) {
    let (unread, mut first_kept) = keep_newest(words, seen);
    if unread > 0 {
        sketch.clear();
        words[first_kept..].iter().for_each(|mark| _ = sketch.sift(*mark));
        for unread in (0..unread).rev() {
            let mark = words[unread];
            words[first_kept - 1] = mark;
            first_kept -= usize::from(sketch.sift(mark));
        }
    }
    words.drain(..first_kept);
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;
    use crate::sighting::{minute_of, value_of};

    #[test]
    fn whatever_was_compacted_away_each_window_counts_as_its_plain_set_does() {
        let mut random = fastrand::Rng::with_seed(1);
        let sizes = [(3, 500), (128, 3000), (140, 400), (3000, 20_000), (100_000, 60_000)];
        for (lg_k, (values, marks)) in [7, 12].into_iter().flat_map(|lg_k| sizes.map(|size| (lg_k, size))) {
            let scratch = &mut Scratch::new(lg_k);
            let values: Vec<_> = (0..values).map(|_| value_of(random.u64(..))).collect();
            let mark = |at: u64| (at * 50 / marks + random.u64(..10)) << 38 | values[random.usize(..values.len())];
            let marks: Vec<_> = (0..marks).map(mark).collect();
            let mut distinct = Distinct::default();
            for (round, batch) in marks.chunks(40).enumerate() {
                scratch.words = batch.into();
                distinct.add(scratch);
                _ = (round % 50 == 0).then(|| distinct.count(scratch, true));
            }
            assert!(distinct.marks().len() < (2 * values.len() + 8).min(20_000));
            for oldest in (0..=60).map(Minute) {
                let inside = marks.iter().filter(|mark| minute_of(**mark) >= oldest);
                let set: HashSet<_> = inside.map(|mark| value_of(*mark)).collect();
                let mut sketch = Sketch::new(lg_k);
                set.iter().for_each(|value| _ = sketch.raise(*value));
                let plainly =
                    if set.len() <= 128 { set.len() as u32 } else { (sketch.estimate().round() as u32).max(129) };
                distinct.expire(oldest);
                assert_eq!(distinct.count(scratch, true), plainly);
            }
        }
    }
}
