//! A hash index that successive generations share, so that a tick copies none of it.
//!
//! The newest generation writes to the slots in place, and notes what each held before. An older one that comes upon a
//! place beyond its own pages follows those notes back. Nothing is ever moved or emptied, so no reader waits or retries.

use std::hint::select_unpredictable;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::sync::{Arc, OnceLock};

/// A row's place is its page's number times this, plus its own number there.
pub(crate) const PAGE_ROWS: usize = if cfg!(test) { 64 } else { 1 << 14 };
/// On the place of a row that removes its key.
const REMOVED: u32 = 1 << 31;
pub(crate) const MAX_PAGES: usize = REMOVED as usize / PAGE_ROWS;
/// An index takes at least this many pages more than it was made for. The limit bounds the notes.
const SPARE_PAGES: usize = 128;

/// One generation's view. A clone is a view of the same slots, and is not affected by what is put in the original.
#[derive(Clone)]
pub(crate) struct SharedIndex {
    /// Open addressing. A slot has 32 bits of a key's hash over its place plus one, or is 0. Its hash never changes.
    slots: Arc<[AtomicU64]>,
    history: Arc<History>,
    /// The first place after this view's pages.
    end: u32,
    /// The slots that are not empty, with those of removed keys.
    used: usize,
}

struct History {
    /// The `end` of the one view that may write.
    end: AtomicU32,
    /// By page and row, the place that its slot had before. Not kept while there is no other view.
    earlier: Box<[OnceLock<Box<[AtomicU32]>>]>,
}

impl Default for SharedIndex {
    fn default() -> Self {
        Self::new(0, 0)
    }
}

impl SharedIndex {
    fn new(keys: usize, pages: usize) -> Self {
        let end = (pages * PAGE_ROWS) as u32;
        let earlier = (0..pages + keys / PAGE_ROWS + SPARE_PAGES).map(|_| OnceLock::new()).collect();
        let slots = (0..2 * keys + 16).map(|_| AtomicU64::new(0)).collect();
        Self { slots, history: Arc::new(History { end: end.into(), earlier }), end, used: 0 }
    }

    /// The slot of the first place with this hash of which `matches` makes something, or else a slot for such a key.
    #[inline(always)]
    pub(crate) fn find<T>(&self, hash: u32, matches: impl Fn(u32) -> Option<T>) -> Result<(usize, T), usize> {
        let mut slot = self.home(hash);
        let mut vacated = None;
        loop {
            let held = self.slots[slot].load(Acquire);
            if held == 0 {
                return Err(vacated.unwrap_or(slot));
            }
            if (held >> 32) as u32 == hash {
                match self.place_in(held).map(&matches) {
                    Some(Some(found)) => return Ok((slot, found)),
                    Some(None) => {}
                    None => vacated = Some(slot),
                }
            }
            slot = self.after(slot);
        }
    }

    /// For nine keys in ten, what [`Self::find`] would offer first. Otherwise it is a place on none of this view's pages.
    ///
    /// It has no branch on what it loads. A wrong guess there would undo what the processor did during the cache miss.
    #[inline(always)]
    pub(crate) fn peek(&self, hash: u32) -> u32 {
        let Some([first, second]) = self.slots.get(self.home(hash)..).and_then(<[_]>::first_chunk) else {
            return u32::MAX;
        };
        let or = |held: u64, other| select_unpredictable((held >> 32) as u32 == hash, held as u32, other);
        or(first.load(Relaxed), or(second.load(Relaxed), 0)).wrapping_sub(1)
    }

    /// Gives this view one more page, for whose rows it may then call [`Self::put`]. If there is no room, or a clone has
    /// taken that page, it says no, and must be [rebuilt](Self::rebuilt).
    pub(crate) fn open_page(&mut self, rows: usize) -> bool {
        let Some(earlier) = self.history.earlier.get(self.end as usize / PAGE_ROWS) else { return false };
        let end = self.end + PAGE_ROWS as u32;
        if 3 * (self.used + rows) > 2 * self.slots.len()
            || self.history.end.compare_exchange(self.end, end, Relaxed, Relaxed).is_err()
        {
            return false;
        }
        if Arc::strong_count(&self.slots) > 1 {
            earlier.get_or_init(|| (0..rows).map(|_| AtomicU32::new(0)).collect());
        }
        self.end = end;
        true
    }

    /// Writes a place of the open page to the slot that [`Self::find`] has just given.
    #[inline]
    pub(crate) fn put(&mut self, slot: usize, hash: u32, place: u32, is_removal: bool) {
        let held = self.slots[slot].load(Relaxed);
        self.used += usize::from(held == 0);
        if let Some(earlier) = self.earlier(place) {
            earlier.store((held as u32).wrapping_sub(1), Relaxed);
        }
        let place = if is_removal { place | REMOVED } else { place };
        self.slots[slot].store(u64::from(hash) << 32 | u64::from(place + 1), Release);
    }

    /// An index of its own, which `keys` will half fill, over `pages` pages. `moved` gives each row's new place.
    #[cold]
    pub(crate) fn rebuilt(&self, keys: usize, pages: usize, moved: impl Fn(u32) -> u32) -> Self {
        let mut next = Self::new(keys, pages);
        // Homes ascend with the hash, so this reads and writes in order.
        for held in self.slots.iter().map(|slot| slot.load(Acquire)).filter(|held| *held != 0) {
            let Some(place) = self.place_in(held) else { continue };
            let mut slot = next.home((held >> 32) as u32);
            while next.slots[slot].load(Relaxed) != 0 {
                slot = next.after(slot);
            }
            next.slots[slot].store(held >> 32 << 32 | u64::from(moved(place) + 1), Relaxed);
            next.used += 1;
        }
        next
    }

    #[cfg(test)]
    pub(crate) fn is_shared_with(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.slots, &other.slots)
    }

    /// The place that a slot has in this view.
    #[inline(always)]
    fn place_in(&self, held: u64) -> Option<u32> {
        let place = held as u32 - 1;
        if place < self.end { Some(place) } else { self.traced_back(place) }
    }

    #[cold]
    fn traced_back(&self, mut place: u32) -> Option<u32> {
        // The note of a slot that was empty is `u32::MAX`, which is on no page.
        while place & !REMOVED >= self.end {
            place = self.earlier(place & !REMOVED)?.load(Relaxed);
        }
        (place & REMOVED == 0).then_some(place)
    }

    #[inline(always)]
    fn earlier(&self, place: u32) -> Option<&AtomicU32> {
        self.history.earlier.get(place as usize / PAGE_ROWS)?.get()?.get(place as usize % PAGE_ROWS)
    }

    #[inline(always)]
    fn home(&self, hash: u32) -> usize {
        ((u64::from(hash) * self.slots.len() as u64) >> 32) as usize
    }

    #[inline(always)]
    fn after(&self, slot: usize) -> usize {
        if slot + 1 == self.slots.len() { 0 } else { slot + 1 }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn each_view_holds_what_a_copy_of_a_map_would_even_where_keys_have_one_hash() {
        // Three keys to a hash, and half of the hashes at the end of the slots.
        let hash = |key: u32| (key / 3).wrapping_mul(0x9e37_79b9) | if key < 30 { 0xff << 24 } else { 0 };
        let mut random = fastrand::Rng::with_seed(1);
        let mut views = vec![(SharedIndex::default(), BTreeMap::<u32, u32>::new())];
        let find = |index: &SharedIndex, plain: &BTreeMap<u32, u32>, key: u32| {
            index.find(hash(key), |place| {
                assert!(plain.values().any(|known| *known == place), "it offers a row of another generation");
                (plain.get(&key) == Some(&place)).then_some(())
            })
        };
        for round in 0..600 {
            let parent = if round % 200 == 199 { random.usize(..views.len()) } else { views.len() - 1 };
            let (mut index, mut plain) = views[parent].clone();
            let start = index.end;
            while !index.open_page(8) {
                index = index.rebuilt(plain.len() + 8, start as usize / PAGE_ROWS, |place| place);
            }
            for place in start..start + 8 {
                let key = random.u32(..60);
                let found = find(&index, &plain, key);
                let is_removal = found.is_ok() && random.bool();
                index.put(found.map_or_else(|slot| slot, |(slot, ())| slot), hash(key), place, is_removal);
                _ = if is_removal { plain.remove(&key) } else { plain.insert(key, place) };
            }
            views.push((index, plain));
        }
        for (index, plain) in &views {
            assert!((0..60).all(|key| find(index, plain, key).is_ok() == plain.contains_key(&key)));
        }
    }
}
