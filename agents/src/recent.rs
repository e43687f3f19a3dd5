//! What was worked out for recent agents. A site's requests come with few different ones.

use std::fmt;
use std::hash::BuildHasher;

use foldhash::fast::RandomState;

const SLOTS: usize = 256;
const MAX_AGENT_BYTES: usize = 240;

/// A hash picks the slot, and the slot holds the agent itself, so no agent can get another's value. It takes 64 KB, and
/// allocates only when it is made.
#[derive(Clone)]
pub struct RecentAgents<T> {
    hasher: RandomState,
    slots: Box<[Slot<T>]>,
}

#[derive(Clone, Copy)]
#[repr(C)]
struct Slot<T> {
    value: Option<T>,
    length: u8,
    agent: [u8; MAX_AGENT_BYTES],
}

impl<T: Copy> RecentAgents<T> {
    /// The value for `ua`, from `compute` unless it was asked for lately.
    #[inline]
    pub fn get_or(&mut self, ua: &str, compute: impl FnOnce() -> T) -> T {
        let ua = ua.as_bytes();
        if ua.len() > MAX_AGENT_BYTES {
            return compute();
        }
        let slot = &mut self.slots[self.hasher.hash_one(ua) as usize % SLOTS];
        if let Some(value) = slot.value.filter(|_| slot.agent[..usize::from(slot.length)] == *ua) {
            return value;
        }
        slot.agent[..ua.len()].copy_from_slice(ua);
        slot.length = ua.len() as u8;
        *slot.value.insert(compute())
    }

    /// Forgets them all.
    pub fn clear(&mut self) {
        self.slots.iter_mut().for_each(|slot| slot.value = None);
    }
}

impl<T: Copy> Default for RecentAgents<T> {
    fn default() -> Self {
        let empty = Slot { value: None, length: 0, agent: [0; MAX_AGENT_BYTES] };
        Self { hasher: RandomState::default(), slots: vec![empty; SLOTS].into() }
    }
}

impl<T> fmt::Debug for RecentAgents<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RecentAgents").finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_agent_gets_its_own_value_however_many_there_are() {
        let mut recent = RecentAgents::default();
        for number in (0..2000).chain(0..2000) {
            let ua = "a".repeat(number % 300) + &"b".repeat(number / 300);
            assert_eq!(recent.get_or(&ua, || number), number);
        }
        assert_eq!([1, 2].map(|value| recent.get_or("c", || value)), [1, 1]);
        recent.clear();
        assert_eq!(recent.get_or("c", || 3), 3);
    }
}
