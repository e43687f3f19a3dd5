//! A split is a question about a row, such as "is this float above 0.5?". Each is answered once, into a slot of an
//! array on the stack, however many trees ask it.

use crate::error::{Error, Result, at_most};

/// Splits are answered this many at a time, which two SSE2 or NEON comparisons do.
pub(crate) const LANES: usize = 8;
pub(crate) const MAX_SLOTS: usize = 1 << Slot::BITS;

/// A 0 or a 1 for each of a run of splits.
pub(crate) type Answers = [u8; LANES];

/// Where a split's answer is.
pub(crate) type Slot = u16;

/// Hands out slots in the order in which they will be filled.
#[derive(Default)]
pub(crate) struct Slots {
    taken: usize,
    /// Trees refer to a split by its position in the file: floats, then one-hot values, then CTRs.
    by_split: Vec<Slot>,
}

impl Slots {
    /// Reserves whole runs of lanes, so that no run is shared by two features.
    pub(crate) fn reserve(&mut self, splits: usize) -> Result<impl Iterator<Item = Slot> + Clone + use<>> {
        let first = self.taken;
        self.taken += splits.next_multiple_of(LANES);
        at_most(MAX_SLOTS, self.taken, "slots for distinct splits")?;
        Ok((first..first + splits).map(|slot| slot as Slot))
    }

    /// Records where the file's next splits are answered.
    pub(crate) fn assign(&mut self, slots: impl IntoIterator<Item = Slot>) {
        self.by_split.extend(slots);
    }

    pub(crate) fn of(&self, split: u32) -> Result<Slot> {
        self.by_split.get(split as usize).copied().ok_or(Error::Damaged("a tree uses a split that does not exist"))
    }

    pub(crate) fn taken(&self) -> usize {
        self.taken
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_slot_can_be_taken_and_no_more() {
        let mut slots = Slots::default();
        assert_eq!(slots.reserve(MAX_SLOTS).unwrap().last(), Some(Slot::MAX));
        let error = slots.reserve(1).err().unwrap();
        assert_eq!(error.to_string(), "the model needs 65544 slots for distinct splits, and the limit is 65536");
    }
}
