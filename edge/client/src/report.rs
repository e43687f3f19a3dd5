//! Sends an edge's events to the hub, and never keeps a request waiting.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use whorl_schemas::Event;

use crate::{Error, Hub, new_batch_key};

const INTERVAL: Duration = Duration::from_millis(250);
/// About 30,000 events. As much again may be on its way.
const MAX_QUEUE_BYTES: usize = 32 << 20;
/// By then a batch's events are before the window.
const PATIENCE: Duration = Duration::from_secs(3600);

#[derive(Clone)]
pub struct Reporter(Arc<Shared>);

struct Shared {
    hub: Hub,
    queue: Mutex<Queue>,
    /// Held while a batch is on its way.
    sending: Mutex<()>,
    counts: Counts,
}

/// What became of the events.
#[derive(Default)]
pub struct Counts {
    pub sent: AtomicU64,
    /// Left out of a full queue. Those that stayed count for them.
    pub sampled_out: AtomicU64,
    /// Refused or skipped by the hub.
    pub lost: AtomicU64,
}

/// When it is full, each event in it stays with a chance of one half, and so does each later one. All have the same
/// weight, so sums stay unbiased over an outage of any length.
#[derive(Default)]
struct Queue {
    lines: Vec<u8>,
    halvings: u32,
}

impl Reporter {
    pub fn new(hub: Hub) -> Self {
        Self(Arc::new(Shared { hub, queue: Mutex::default(), sending: Mutex::default(), counts: Counts::default() }))
    }

    /// The event must have the weight 1, and any verdict must be a scorer's own: it is not checked for being JSON.
    pub fn report(&self, mut event: Event<'_>) {
        let mut line = Vec::with_capacity(1536);
        let verdict = event.verdict.take();
        if serde_json::to_writer(&mut line, &event).is_ok() {
            if let Some(verdict) = verdict {
                line.pop();
                [",\"verdict\":", &verdict, "}"].iter().for_each(|part| line.extend_from_slice(part.as_bytes()));
            }
            line.push(b'\n');
            let left_out = lock(&self.0.queue).push(&line, MAX_QUEUE_BYTES);
            if left_out > 0 {
                self.0.counts.sampled_out.fetch_add(left_out, Relaxed);
            }
        }
    }

    pub fn counts(&self) -> &Counts {
        &self.0.counts
    }

    pub fn run(&self) -> ! {
        loop {
            thread::sleep(INTERVAL);
            self.flush();
        }
    }

    /// Returns when the hub has all that was reported before.
    pub fn flush(&self) {
        let Shared { hub, queue, counts, .. } = &*self.0;
        let _sending = lock(&self.0.sending);
        let lines = std::mem::take(&mut *lock(queue)).into_lines();
        if lines.is_empty() {
            return;
        }
        match hub.send(&lines, &new_batch_key(), PATIENCE) {
            Ok(receipt) => {
                counts.sent.fetch_add(receipt.accepted, Relaxed);
                counts.lost.fetch_add(receipt.skipped, Relaxed);
                for (reason, count) in receipt.reasons.iter() {
                    tracing::warn!("{hub} skipped {count} events: {}", reason.meaning());
                }
            }
            Err(error) => self.lose(&lines, &error),
        }
    }

    fn lose(&self, lines: &[u8], error: &Error) {
        let count = memchr::memchr_iter(b'\n', lines).count();
        self.0.counts.lost.fetch_add(count as u64, Relaxed);
        tracing::error!("{count} events are lost: {error}");
    }
}

impl Queue {
    /// A weight may be up to a billion.
    const MAX_HALVINGS: u32 = 29;

    /// Returns how many events were left out.
    fn push(&mut self, line: &[u8], max_bytes: usize) -> u64 {
        if fastrand::u32(..1 << self.halvings) > 0 {
            return 1;
        }
        self.lines.extend_from_slice(line);
        if self.lines.len() <= max_bytes {
            return 0;
        }
        self.halvings = Self::MAX_HALVINGS.min(self.halvings + 1);
        let mut kept = 0;
        let mut start = 0;
        let mut left_out = 0;
        while let Some(end) = memchr::memchr(b'\n', &self.lines[start..]).map(|length| start + length + 1) {
            if fastrand::bool() {
                self.lines.copy_within(start..end, kept);
                kept += end - start;
            } else {
                left_out += 1;
            }
            start = end;
        }
        self.lines.truncate(kept);
        left_out
    }

    fn into_lines(self) -> Vec<u8> {
        if self.halvings == 0 {
            return self.lines;
        }
        let opening = format!("{{\"weight\":{},", 1u32 << self.halvings);
        let lines = self.lines.split_inclusive(|byte| *byte == b'\n');
        lines.flat_map(|line| [opening.as_bytes(), &line[1..]]).collect::<Vec<_>>().concat()
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_queue_stays_in_bounds_and_its_weights_stand_for_early_and_late_events_alike() {
        fastrand::seed(1);
        let mut queue = Queue::default();
        let left_out: u64 =
            (0..400_000).map(|n| queue.push(format!("{{\"n\":{}}}\n", n / 200_000).as_bytes(), 80_000)).sum();
        assert!(queue.lines.len() <= 80_000);
        let mut sums = [0; 2];
        let mut kept = 0;
        for event in
            serde_json::Deserializer::from_slice(&queue.into_lines()).into_iter::<serde_json::Value>().flatten()
        {
            sums[event["n"].as_u64().unwrap() as usize] += event["weight"].as_u64().unwrap();
            kept += 1;
        }
        assert_eq!(kept + left_out, 400_000);
        assert!(sums.iter().all(|sum| sum.abs_diff(200_000) < 12_000), "{sums:?}");
    }
}
