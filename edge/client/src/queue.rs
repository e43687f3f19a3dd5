//! One thread's events, while they wait for the hub.

use std::num::NonZeroU32;

use whorl_schemas::wire::{Chunk, ChunkWriter, MAX_POSTED_CHUNK_BYTES, SkipCounts};
use whorl_schemas::{Event, Timestamp};

/// It leaves room for the event that fills a chunk, and for the weights.
const CHUNK_BYTES: usize = MAX_POSTED_CHUNK_BYTES / 2;
/// A hub skips an event with more.
const MAX_WEIGHT: u32 = 1_000_000_000;

/// When it is full, each event in it stays with a chance of one half, and so does each later one. All weights are
/// multiplied alike, so sums stay unbiased over an outage of any length.
#[derive(Default)]
pub(crate) struct Queue {
    full: Vec<Vec<u8>>,
    open: Option<ChunkWriter>,
    halvings: u32,
}

impl Queue {
    /// One more would take every weight past [`MAX_WEIGHT`].
    const MAX_HALVINGS: u32 = 29;

    /// Returns how many events were left out.
    pub(crate) fn push(&mut self, event: &mut Event<'_>, max_bytes: usize) -> u64 {
        if fastrand::u32(..1 << self.halvings) > 0 {
            return 1;
        }
        if self.add(event, self.halvings) <= max_bytes {
            return 0;
        }
        let halvings = Self::MAX_HALVINGS.min(self.halvings + 1);
        let doublings = halvings - self.halvings;
        let chunks = std::mem::replace(self, Self { halvings, ..Self::default() }).into_chunks();
        let mut left_out = 0;
        for mut event in chunks.iter().flat_map(|chunk| events_in(chunk)) {
            if fastrand::bool() {
                self.add(&mut event, doublings);
            } else {
                left_out += 1;
            }
        }
        left_out
    }

    pub(crate) fn into_chunks(mut self) -> Vec<Vec<u8>> {
        self.close_chunk();
        self.full
    }

    /// Returns the size of the queue.
    fn add(&mut self, event: &mut Event<'_>, doublings: u32) -> usize {
        let weight = event.weight.get().saturating_mul(1 << doublings).min(MAX_WEIGHT);
        event.weight = NonZeroU32::new(weight).unwrap_or(NonZeroU32::MIN);
        let open = self.open.get_or_insert_default();
        open.push(event);
        let size = self.full.len() * CHUNK_BYTES + open.size();
        if open.size() >= CHUNK_BYTES {
            self.close_chunk();
        }
        size
    }

    fn close_chunk(&mut self) {
        self.full.extend(self.open.take().map(|open| open.finish(None, Timestamp::default(), &SkipCounts::default())));
    }
}

/// Of a chunk that a queue wrote.
pub(crate) fn events_in(chunk: &[u8]) -> Vec<Event<'_>> {
    Chunk::decode(chunk).map(|chunk| chunk.events).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_queue_stays_in_bounds_and_its_weights_stand_for_early_and_late_events_alike() {
        fastrand::seed(1);
        let mut queue = Queue::default();
        let mut event = Event::new("t13d1516h2_8daaf6152771_e5627efa2ab1".parse().unwrap());
        let mut left_out = 0;
        for number in 0..400_000 {
            event.asn = Some(number / 200_000);
            event.weight = NonZeroU32::new(1 + 8 * (number / 200_000)).unwrap();
            left_out += queue.push(&mut event, 400_000);
        }
        let chunks = queue.into_chunks();
        assert!(chunks.concat().len() <= 400_100);
        let mut sums = [0; 2];
        let mut kept = 0;
        for event in chunks.iter().flat_map(|chunk| events_in(chunk)) {
            sums[event.asn.unwrap() as usize] += event.weight.get();
            kept += 1;
        }
        assert_eq!(kept + left_out, 400_000);
        assert!([sums[0], sums[1] / 9].iter().all(|sum| sum.abs_diff(200_000) < 12_000), "{sums:?}");
    }
}
