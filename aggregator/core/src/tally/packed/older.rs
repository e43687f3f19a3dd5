//! The marks before a count's newest values. A window that has one of them has all of those too, so its count is an
//! estimate, for which a mark's coupon is enough.

use whorl_schemas::span::Minute;

use super::values::Value;
use super::{First, STAMP_SHIFT, drop_front};
use crate::distinct::estimate;
use crate::sighting::{minute_of, word_of};
use crate::sketch::{Coupon, Sketch};

#[derive(Default)]
pub(super) struct Older {
    /// Each is a stamp over a coupon. They are appended, and compacted when the list is full.
    words: Vec<u32>,
    is_shuffled: bool,
    /// Of these and the newest values.
    sketch: Option<Sketch>,
    /// `None` while it is out of date.
    count: Option<u32>,
}

impl Older {
    /// To be told of every mark that may be of a new value, wherever it is then kept.
    #[inline]
    pub(super) fn notice(&mut self, marks: &[u64]) {
        let is_changed = match &mut self.sketch {
            Some(sketch) => marks.iter().fold(false, |raised, mark| sketch.raise(*mark) | raised),
            None => true,
        };
        self.count = self.count.filter(|_| !is_changed);
    }

    /// `marks` are in the order of their minutes. `room` is a sketch to work in.
    #[inline]
    pub(super) fn append(&mut self, first: First, marks: &[u64], newest: &[Value], room: &mut Sketch) {
        let Some(earliest) = marks.first() else { return };
        self.is_shuffled |= self.words.last().is_some_and(|word| first.minute_of(*word) > minute_of(*earliest));
        let added = marks.iter().map(|mark| minute_of(*mark).0 << STAMP_SHIFT | Coupon::of(*mark).0);
        if self.words.is_empty() {
            // A whole list, as a checkpoint has it, needs no compacting.
            self.words.reserve_exact(marks.len() + marks.len() / 8 + 8);
        }
        if self.words.len() + marks.len() <= self.words.capacity() {
            self.words.extend(added);
        } else {
            self.compact(first, added, newest, room);
        }
    }

    /// Keeps each word that would raise a register of the sketch of all newer ones.
    #[inline(never)]
    fn compact(&mut self, first: First, added: impl Iterator<Item = u32>, newest: &[Value], room: &mut Sketch) {
        let mut words: Vec<_> = self.words.iter().copied().chain(added).collect();
        if std::mem::take(&mut self.is_shuffled) {
            words.sort_by_key(|word| first.minute_of(*word));
        }
        room.clear();
        newest.iter().for_each(|value| _ = room.sift_coupon(value.coupon()));
        let mut first_kept = words.len();
        for unread in (0..words.len()).rev() {
            // Each is moved, needed or not, since a branch could not be predicted.
            let word = words[unread];
            words[first_kept - 1] = word;
            first_kept -= usize::from(room.sift_coupon(Coupon(word)));
        }
        let kept = &words[first_kept..];
        let wanted = kept.len() + kept.len() / 4 + 8;
        if !(wanted - wanted / 8..wanted + wanted / 4).contains(&self.words.capacity()) {
            self.words = Vec::with_capacity(wanted);
        }
        self.words.clear();
        self.words.extend_from_slice(kept);
    }

    #[inline]
    pub(super) fn count(&mut self, newest: &[Value], room: &mut Sketch, will_change: bool) -> u32 {
        *self.count.get_or_insert_with(|| {
            if let Some(sketch) = &mut self.sketch {
                return estimate(sketch);
            }
            room.refill(coupons(&self.words, newest));
            // It is kept between ticks if it takes no more memory than the marks.
            let is_kept = will_change && size_of_val(&self.words[..]) + size_of_val(newest) >= room.registers();
            self.sketch = is_kept.then(|| room.clone());
            estimate(room)
        })
    }

    /// Reading them brings into the cache what adding `mark` needs.
    #[inline]
    pub(super) fn some_words(&self, mark: u64) -> u32 {
        let last = self.words.last().copied().unwrap_or(0);
        match &self.sketch {
            Some(sketch) => last | u32::from(sketch.register_of(mark)),
            None => self.words.iter().step_by(16).fold(last, |any, word| any | word),
        }
    }

    pub(super) fn write(&self, first: First, marks: &mut Vec<u64>) {
        marks.extend(self.words.iter().map(|word| word_of(first.minute_of(*word), Coupon(*word).hash())));
    }

    /// Forgets the minutes before `oldest`, and returns the oldest that is left.
    pub(super) fn expire(&mut self, first: First, oldest: Minute, newest: &[Value]) -> Option<Minute> {
        if std::mem::take(&mut self.is_shuffled) {
            self.words.sort_by_key(|word| first.minute_of(*word));
        }
        let stale = self.words.iter().take_while(|word| first.minute_of(**word) < oldest).count();
        if stale > 0 {
            self.count = None;
            self.sketch.take_if(|sketch| size_of_val(&self.words[..]) + size_of_val(newest) < sketch.registers() / 2);
            if let Some(sketch) = &mut self.sketch {
                let (gone, left) = self.words.split_at(stale);
                sketch.mend(coupons(gone, &[]), coupons(left, newest));
            }
            drop_front(&mut self.words, stale);
        }
        self.words.first().map(|word| first.minute_of(*word))
    }
}

#[inline]
fn coupons(words: &[u32], newest: &[Value]) -> impl Iterator<Item = Coupon> {
    words.iter().copied().map(Coupon).chain(newest.iter().map(Value::coupon))
}
