//! The scores of recent values. Agents, referrers and cookies come again and again.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;

use crate::attack::Scores;
use crate::field::Context;

const SLOTS: usize = 1024;
/// With its length, its context and its scores, a value then fills four cache lines.
const MAX_VALUE_BYTES: usize = 249;

/// A hash under a random key picks the slot. The slot holds the value itself, so no collision can lend an attack the
/// scores of something else.
#[derive(Clone)]
pub(crate) struct Cache {
    key: RandomState,
    slots: Box<[Slot]>,
    hits: u64,
    look_ups: u64,
}

#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct Slot {
    length: u8,
    context: Context,
    scores: Scores,
    value: [u8; MAX_VALUE_BYTES],
}

impl Cache {
    pub(crate) fn new() -> Self {
        let empty = Slot { length: 0, context: Context::Input, scores: Scores::CLEAN, value: [0; MAX_VALUE_BYTES] };
        Self { key: RandomState::default(), slots: vec![empty; SLOTS].into(), hits: 0, look_ups: 0 }
    }

    /// `rate` also says whether its scores are complete; only then are they kept.
    pub(crate) fn get_or(
        &mut self,
        value: &[u8],
        context: Context,
        rate: impl FnOnce() -> (Scores, bool),
    ) -> (Scores, bool) {
        if !(1..=MAX_VALUE_BYTES).contains(&value.len()) {
            return rate();
        }
        self.look_ups += 1;
        let slot = &mut self.slots[self.key.hash_one((value, context)) as usize % SLOTS];
        if slot.context == context && slot.value[..usize::from(slot.length)] == *value {
            self.hits += 1;
            return (slot.scores, true);
        }
        let (scores, is_complete) = rate();
        if is_complete {
            slot.length = value.len() as u8;
            slot.context = context;
            slot.scores = scores;
            slot.value[..value.len()].copy_from_slice(value);
        }
        (scores, is_complete)
    }

    pub(crate) fn clear(&mut self) {
        self.slots.iter_mut().for_each(|slot| slot.length = 0);
    }

    pub(crate) fn counts(&self) -> (u64, u64) {
        (self.hits, self.look_ups)
    }
}
