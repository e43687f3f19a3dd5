//! How up to date a feed is. One that gets no messages may be idle, or cut off, and only Kafka can say which.

use std::time::{Duration, Instant};

use super::KafkaFeed;
use super::follower::Offsets;

const PROBE_INTERVAL: Duration = Duration::from_secs(3);

#[derive(Default)]
pub(crate) struct Freshness {
    /// All that was committed by then has been handed over.
    pub(crate) as_of: Option<Instant>,
    /// When Kafka last answered.
    pub(crate) contact: Option<Instant>,
    last_probe: Option<Instant>,
    /// The ends that have yet to be reached, and when they were asked for.
    awaited: Option<(Instant, Offsets)>,
}

impl Freshness {
    /// To be called whenever the feed's messages have been merged.
    pub(crate) fn update(&mut self, feed: &KafkaFeed<'_>) {
        if self.last_probe.is_none_or(|last| last.elapsed() > PROBE_INTERVAL) {
            let asked = *self.last_probe.insert(Instant::now());
            match feed.follower.committed_ends() {
                Ok(ends) => {
                    self.contact = Some(asked);
                    self.awaited.get_or_insert((asked, ends));
                }
                Err(error) => tracing::debug!("Kafka does not say where its partitions end: {error}"),
            }
        }
        if let Some((asked, _)) = self.awaited.take_if(|(_, ends)| feed.follower.has_reached(ends)) {
            self.as_of = Some(asked);
        }
    }
}
