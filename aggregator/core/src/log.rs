//! A list of words that is only appended to, and compacted when it is full.

use whorl_schemas::span::Minute;

use crate::sighting::{Count, Facts, minute_of, value_of};
use crate::sketch::Sketch;

#[derive(Default)]
pub(crate) struct Log(Vec<u64>);

impl Log {
    pub(crate) fn words(&self) -> &[u64] {
        &self.0
    }

    /// Appends `scratch.words`. If they do not fit, `compact` gets all words there, in the order of their minutes.
    #[inline]
    pub(crate) fn append(&mut self, scratch: &mut Scratch, compact: fn(&mut Scratch)) {
        if self.0.len() + scratch.words.len() <= self.0.capacity() {
            self.0.extend_from_slice(&scratch.words);
        } else {
            self.compact(scratch, compact);
        }
    }

    /// The same, whether they fit or not.
    pub(crate) fn compact(&mut self, scratch: &mut Scratch, compact: fn(&mut Scratch)) {
        std::mem::swap(&mut scratch.words, &mut scratch.spare);
        scratch.words.clear();
        scratch.words.extend_from_slice(&self.0);
        scratch.words.extend_from_slice(&scratch.spare);
        if !scratch.words.is_sorted_by_key(|word| minute_of(*word)) {
            scratch.words.sort_by_key(|word| minute_of(*word));
        }
        compact(scratch);
        let room = scratch.words.len() + (scratch.words.len() >> scratch.thrift) + 2;
        if !(room - room / 8..room + room / 2).contains(&self.0.capacity()) {
            self.0 = Vec::with_capacity(room);
        }
        self.0.clear();
        self.0.extend_from_slice(&scratch.words);
    }

    /// Forgets the minutes before `oldest`, whose words `gone` hears of, and returns the oldest that is left.
    pub(crate) fn expire(&mut self, oldest: Minute, mut gone: impl FnMut(u64)) -> Option<Minute> {
        // Words mostly come in order. These first and last steps then do it all, with vector instructions.
        let first =
            |words: &[u64]| words.iter().map(|word| minute_of(*word).0 as i32).min().map(|it| Minute(it as u32));
        let stale = self.0.iter().take_while(|word| minute_of(**word) < oldest).count();
        self.0.drain(..stale).for_each(&mut gone);
        let mut left = first(&self.0);
        if left.is_some_and(|left| left < oldest) {
            self.0.extract_if(.., |word| minute_of(*word) < oldest).for_each(gone);
            left = first(&self.0);
        }
        if self.0.capacity() > 2 * self.0.len() + 8 {
            self.0.shrink_to_fit();
        }
        left
    }
}

/// Room to work in, which holds nothing from one use to the next.
pub(crate) struct Scratch {
    pub(crate) words: Vec<u64>,
    pub(crate) spare: Vec<u64>,
    pub(crate) seen: SmallSet,
    pub(crate) sketch: Sketch,
    /// For each kind of facts, where in a list its sum may be.
    pub(crate) places: Box<[u16; Facts::KINDS]>,
    pub(crate) sums: Vec<Count>,
    /// A compacted log has room to grow by its length, halved so many times.
    thrift: u32,
}

impl Scratch {
    /// For logs that are soon gone. They are never packed, and they double, which compacts them less often.
    pub(crate) fn roomy(self) -> Self {
        Self { thrift: 0, ..self }
    }

    #[inline]
    pub(crate) fn is_roomy(&self) -> bool {
        self.thrift == 0
    }

    pub(crate) fn new(lg_k: u8) -> Self {
        Self {
            words: Vec::new(),
            spare: Vec::new(),
            seen: SmallSet { slots: Box::new([0; _]), round: 0 },
            sketch: Sketch::new(lg_k),
            places: Box::new([0; _]),
            sums: Vec::new(),
            thrift: 2,
        }
    }
}

/// Up to a few hundred hashes. A slot has its hash under the number of its round, so that a new round clears nothing.
pub(crate) struct SmallSet {
    slots: Box<[u64; 2048]>,
    round: u64,
}

impl SmallSet {
    /// To be called before each use.
    #[inline]
    pub(crate) fn clear(&mut self) {
        const ROUND: u64 = 1 << crate::ValueHash::BITS;
        self.round = self.round.checked_add(ROUND).unwrap_or_else(|| {
            self.slots.fill(0);
            ROUND
        });
    }

    /// Takes a word that ends in a hash, and says whether that is new.
    #[inline(always)]
    pub(crate) fn insert(&mut self, word: u64) -> bool {
        let entry = self.round | value_of(word);
        let mut slot = (word >> 12) as usize;
        loop {
            let held = &mut self.slots[slot % 2048];
            // One branch, which is nearly always taken, for both a repeat and an empty slot.
            if (*held ^ entry).wrapping_sub(1) >= value_of(u64::MAX) {
                return std::mem::replace(held, entry) != entry;
            }
            slot += 1;
        }
    }
}
