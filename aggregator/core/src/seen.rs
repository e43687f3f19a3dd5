use std::collections::VecDeque;
use std::time::Duration;

use foldhash::HashSet;
use whorl_schemas::Timestamp;
use whorl_schemas::wire::ChunkId;

/// The chunks that have been counted, so that a repeat is not.
#[derive(Default)]
pub struct Seen {
    ids: HashSet<ChunkId>,
    /// Oldest first.
    order: VecDeque<(Timestamp, ChunkId)>,
}

impl Seen {
    /// Longer than any event stays in the window, so that a sender may retry through an outage of any length.
    pub const MEMORY: Duration = Duration::from_secs(70 * 60);
    /// About 150 MB, and ten minutes of 3,000 batches a second.
    const MAX_IDS: usize = 2_000_000;

    /// Notes a chunk, and says whether it is new.
    pub fn insert(&mut self, id: ChunkId, now: Timestamp) -> bool {
        while let Some((time, oldest)) = self.order.front()
            && (now.since(*time) > Self::MEMORY || self.order.len() > Self::MAX_IDS)
        {
            self.ids.remove(oldest);
            self.order.pop_front();
        }
        let is_new = self.ids.insert(id);
        if is_new {
            self.order.push_back((now, id));
        }
        is_new
    }

    /// Oldest first, with when each was noted.
    pub fn ids(&self) -> &VecDeque<(Timestamp, ChunkId)> {
        &self.order
    }

    /// Forgets the newest `count` chunks, which could not be stored after all.
    pub fn take_back(&mut self, count: usize) {
        for (_, id) in self.order.drain(self.order.len().saturating_sub(count)..) {
            self.ids.remove(&id);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_chunk_is_a_repeat_until_it_is_taken_back_or_too_old() {
        let id = |index| ChunkId { batch: [1; 16], index };
        let minute = |minutes: u64| Timestamp::from_millis(minutes * 60_000);
        let mut seen = Seen::default();
        assert!(seen.insert(id(0), minute(0)) && seen.insert(id(1), minute(0)));
        seen.take_back(1);
        assert!(!seen.insert(id(0), minute(70)));
        assert!(seen.insert(id(1), minute(70)));
        assert!(seen.insert(id(0), minute(71)));
    }
}
