//! A count of distinct values, by the rule of [`crate::distinct`]. The newest values are a set, whose size is the count
//! while that is exact.

use whorl_schemas::span::Minute;

use super::older::Older;
use super::{First, STAMP_BITS, STAMPS, drop_front, make_room};
use crate::distinct::{EXACT_UP_TO, keep_newest};
use crate::log::Scratch;
use crate::sighting::{minute_of, value_of, word_of};
use crate::sketch::Coupon;

/// One more than are counted exactly, which tells that the count no longer is.
const NEWEST: usize = EXACT_UP_TO + 1;
/// For so many marks, making the set anew is quicker than searching it for each.
const MANY: usize = 12;

#[derive(Default)]
pub(crate) struct Values {
    /// Each once, with its last minute.
    newest: Vec<Value>,
    /// There whenever `newest` is full. None of its minutes is after any of those.
    older: Option<Box<Older>>,
}

/// The low 32 bits of a hash, and then its other 6 over a stamp.
#[derive(Clone, Copy)]
#[repr(C, packed(2))]
pub(super) struct Value {
    low: u32,
    rest: u16,
}

impl Values {
    /// Adds the marks in `scratch.words`.
    #[inline]
    pub(super) fn add(&mut self, first: First, scratch: &mut Scratch) {
        if scratch.words.len() >= MANY {
            return self.add_many(first, scratch);
        }
        for index in 0..scratch.words.len() {
            self.add_one(first, scratch.words[index], scratch);
        }
    }

    #[inline]
    fn add_one(&mut self, first: First, mark: u64, scratch: &mut Scratch) {
        let value = Value::of(mark);
        let minute = minute_of(mark);
        let mut pushed_out = None;
        match self.newest.iter().rposition(|other| other.is(value)) {
            Some(at) if self.newest[at].minute(first) >= minute => return,
            Some(at) => _ = self.newest.remove(at),
            None if self.newest.len() < NEWEST => make_room(&mut self.newest, 1),
            None => {
                let is_late = minute < self.newest[0].minute(first);
                pushed_out = Some(if is_late { value } else { self.newest.remove(0) });
            }
        }
        if self.newest.len() < NEWEST {
            let later = self.newest.iter().rev().take_while(|other| other.minute(first) > minute).count();
            self.newest.insert(self.newest.len() - later, value);
        }
        if self.newest.len() == NEWEST {
            let older = self.older.get_or_insert_default();
            if let Some(pushed_out) = pushed_out {
                older.notice(&[mark]);
                older.append(first, &[pushed_out.mark(first)], &self.newest, &mut scratch.sketch);
            }
        }
    }

    fn add_many(&mut self, first: First, Scratch { words, spare, seen, sketch, .. }: &mut Scratch) {
        if let Some(older) = &mut self.older {
            older.notice(words);
        }
        let marks = if self.newest.is_empty() {
            words
        } else {
            spare.clear();
            spare.extend(self.newest.iter().map(|value| value.mark(first)));
            spare.extend_from_slice(words);
            spare
        };
        if !marks.is_sorted_by_key(|mark| minute_of(*mark)) {
            marks.sort_by_key(|mark| minute_of(*mark));
        }
        let (unread, first_kept) = keep_newest(marks, seen);
        let kept = &marks[first_kept..];
        self.newest.clear();
        if kept.len() > self.newest.capacity() {
            self.newest = Vec::with_capacity((kept.len() + kept.len() / 16).min(NEWEST));
        }
        self.newest.extend(kept.iter().copied().map(Value::of));
        if kept.len() == NEWEST {
            self.older.get_or_insert_default().append(first, &marks[..unread], &self.newest, sketch);
        }
    }

    /// With `will_change`, it prepares for the next time.
    #[inline]
    pub(crate) fn count(&mut self, scratch: &mut Scratch, will_change: bool) -> u32 {
        match &mut self.older {
            Some(older) => older.count(&self.newest, &mut scratch.sketch, will_change),
            None => self.newest.len() as u32,
        }
    }

    /// Reading them brings into the cache what adding `mark` needs.
    #[inline]
    pub(super) fn some_words(&self, mark: u64) -> u32 {
        let older = self.older.as_ref().map_or(0, |older| older.some_words(mark));
        self.newest.iter().step_by(64 / size_of::<Value>()).fold(older, |any, value| any | value.low)
    }

    /// Appends marks that give the same counts.
    pub(super) fn write(&self, first: First, marks: &mut Vec<u64>) {
        if let Some(older) = &self.older {
            older.write(first, marks);
        }
        marks.extend(self.newest.iter().map(|value| value.mark(first)));
    }

    /// Forgets the minutes before `oldest`, and returns the oldest that is left.
    pub(super) fn expire(&mut self, first: First, oldest: Minute) -> Option<Minute> {
        let stale = self.newest.iter().take_while(|value| value.minute(first) < oldest).count();
        if stale > 0 {
            drop_front(&mut self.newest, stale);
            self.older = None;
        }
        let of_older = self.older.as_mut().and_then(|older| older.expire(first, oldest, &self.newest));
        of_older.or_else(|| Some(self.newest.first()?.minute(first)))
    }
}

impl Value {
    #[inline(always)]
    fn of(mark: u64) -> Self {
        let high = (value_of(mark) >> u32::BITS) as u32;
        Self { low: mark as u32, rest: (high << STAMP_BITS | (minute_of(mark).0 % STAMPS)) as u16 }
    }

    /// In whichever minute.
    #[inline(always)]
    fn is(self, other: Self) -> bool {
        self.low == other.low && self.rest >> STAMP_BITS == other.rest >> STAMP_BITS
    }

    #[inline(always)]
    fn minute(self, first: First) -> Minute {
        first.minute(self.rest.into())
    }

    #[inline(always)]
    fn hash(self) -> u64 {
        u64::from(self.rest >> STAMP_BITS) << u32::BITS | u64::from(self.low)
    }

    #[inline(always)]
    fn mark(self, first: First) -> u64 {
        word_of(self.minute(first), self.hash())
    }

    #[inline(always)]
    pub(super) fn coupon(&self) -> Coupon {
        Coupon::of(self.hash())
    }
}
