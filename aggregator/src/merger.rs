//! Fills a window from a feed, and keeps its checkpoint.

use std::io;
use std::path::PathBuf;
use std::sync::LazyLock;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use prometheus::IntCounter;
use whorl_aggregator_core::{BATCH_BYTES, KeyId, MessageError};
use whorl_schemas::span::Span;
use whorl_schemas::wire::{Reason, SkipCounts, WireError};
use whorl_service::metrics;

use crate::checkpoint::{self, Position, Unfinished};
use crate::ranker::{Error, SharedWindow};

const CHECKPOINT_INTERVAL: Duration = Duration::from_secs(300);
/// The longest that a feed may keep a loop from noticing a shutdown.
pub(crate) const POLL: Duration = Duration::from_millis(100);
/// A round that takes this long has let the feed run ahead.
const STALL: Duration = Duration::from_secs(3);

static LATE: LazyLock<IntCounter> = LazyLock::new(|| {
    metrics::counter("whorl_late_requests_total", "Accepted requests that reached the ranker after their window.")
});
static SHED: LazyLock<[IntCounter; 3]> = LazyLock::new(|| {
    [
        metrics::counter("whorl_shed_fingerprints_total", "Fingerprints that were forgotten to stay under --max-keys."),
        metrics::counter("whorl_shed_requests_total", "The requests of those fingerprints."),
        metrics::counter("whorl_shed_other_keys_total", "Pairings, addresses and networks that were forgotten."),
    ]
});

/// The messages between two positions of a feed.
pub(crate) struct Delivery {
    pub(crate) messages: Vec<Vec<u8>>,
    /// The key that they must have been made with. It is the same for all of a feed.
    pub(crate) key: KeyId,
}

/// Where a window's messages come from.
pub(crate) trait Feed {
    type Error: From<Error>;

    fn next(&mut self, wait: Duration) -> Result<Option<Delivery>, Self::Error>;
    /// Whether all that was there at the start has been handed over.
    fn is_caught_up(&mut self) -> bool;
    /// Takes all that is there now for what must be caught up with, if it can tell.
    fn look_for_end(&mut self) {}
    /// Whether it has found messages of the past that it did not know of, since the last call.
    fn has_found_more(&mut self) -> bool {
        false
    }
    /// `None` while there is no place to resume from.
    fn position(&self) -> Option<Position>;
    /// What else it needs in order to resume.
    fn state(&self) -> Vec<u8> {
        Vec::new()
    }
}

pub(crate) struct Merger {
    window: SharedWindow,
    path: PathBuf,
    is_caught_up: bool,
    last_round: Option<Instant>,
    checkpoint: Option<Unfinished>,
    next_checkpoint: Instant,
    next_step: Instant,
    /// Puts the last one in place.
    replacing: Option<JoinHandle<()>>,
}

impl Merger {
    pub(crate) fn new(window: SharedWindow, checkpoint: PathBuf) -> Self {
        Self {
            window,
            path: checkpoint,
            is_caught_up: false,
            last_round: None,
            checkpoint: None,
            // At random, so that a process does not write those of all its shards at once.
            next_checkpoint: Instant::now() + CHECKPOINT_INTERVAL.mul_f64(1.0 - fastrand::f64() / 5.0),
            next_step: Instant::now(),
            replacing: None,
        }
    }

    /// Loads the checkpoint if there is one that `fits` the feed, and says where to go on from, with the feed's own state.
    pub(crate) fn restore(&self, fits: impl Fn(&Position) -> bool) -> Option<(Position, Vec<u8>)> {
        let span = self.window.read().span();
        let mut window = self.window.read().successor(span);
        match checkpoint::load(&self.path, &mut window, fits) {
            Ok(resumption) => {
                tracing::info!("going on from the checkpoint");
                *self.window.write() = window;
                return Some(resumption);
            }
            Err(checkpoint::Error::Io(error)) if error.kind() == io::ErrorKind::NotFound => {}
            Err(checkpoint::Error::NoKeys) => {
                tracing::info!("replaying the whole window, since rankers had its keys");
                *self.window.write() = window.into_refusals();
            }
            Err(error) => tracing::warn!("replaying the whole window, since the checkpoint cannot be used: {error}"),
        }
        None
    }

    /// Merges what has come, or comes within `wait`.
    pub(crate) fn round<F: Feed>(&mut self, feed: &mut F, wait: Duration) -> Result<(), F::Error> {
        if let Some(Delivery { mut messages, key }) = feed.next(wait)? {
            let bytes_of = |messages: &[Vec<u8>]| messages.iter().map(Vec::len).sum::<usize>();
            let mut bytes = bytes_of(&messages);
            while bytes < BATCH_BYTES
                && let Some(next) = feed.next(Duration::ZERO)?
            {
                bytes += bytes_of(&next.messages);
                messages.extend(next.messages);
            }
            self.merge(&messages, key)?;
        }
        // A process that was frozen must not pass what it knew before off as new.
        if feed.has_found_more() || self.last_round.is_some_and(|last| last.elapsed() > STALL) {
            feed.look_for_end();
            self.is_caught_up = false;
        }
        self.last_round = Some(Instant::now());
        self.is_caught_up = self.is_caught_up || feed.is_caught_up();
        Ok(())
    }

    pub(crate) fn is_caught_up(&self) -> bool {
        self.is_caught_up
    }

    fn merge(&mut self, messages: &[Vec<u8>], key: KeyId) -> Result<(), Error> {
        let left_out = self.window.write().merge_all(messages, key);
        if let Some(checkpoint) = &mut self.checkpoint {
            checkpoint.follow(&self.window.read(), messages);
        }
        // A replay starts before the window on purpose.
        LATE.inc_by(if self.is_caught_up { left_out.too_old } else { 0 });
        let counts = [left_out.fingerprints.keys, left_out.fingerprints.requests, left_out.other_keys];
        SHED.iter().zip(counts).for_each(|(counter, count)| counter.inc_by(count));
        for error in left_out.errors {
            match error {
                // Passing over these would publish counts that are too low.
                MessageError::Wire(WireError::Newer { .. }) => return Err(Error::Newer(error)),
                MessageError::OtherShards { .. } => return Err(Error::OtherShards(error)),
                _ => {
                    tracing::warn!("skipped a message of slices: {error}");
                    let mut skipped = SkipCounts::default();
                    skipped.add(Reason::BadMessage, 1);
                    metrics::count_events(0, &skipped);
                }
            }
        }
        Ok(())
    }

    /// Writes a small part of a checkpoint, if one is due. Merging keeps at least half of the time.
    pub(crate) fn work_on_checkpoint(&mut self, feed: &impl Feed) {
        let started = Instant::now();
        if self.is_caught_up && started >= self.next_checkpoint && self.begin_checkpoint(feed) {
            self.next_checkpoint = started + CHECKPOINT_INTERVAL;
        }
        if started >= self.next_step {
            if self.checkpoint.as_mut().is_some_and(|checkpoint| checkpoint.step(&self.window.read())) {
                self.finish_checkpoint(feed);
            }
            self.next_step = started + 2 * started.elapsed();
        }
    }

    /// Leaves a last checkpoint.
    pub(crate) fn stop(&mut self, feed: &impl Feed) {
        if self.is_caught_up && self.begin_checkpoint(feed) {
            self.finish_checkpoint(feed);
        }
        self.wait_for_checkpoint();
    }

    /// Empties the window, for a feed from the start.
    pub(crate) fn start_again(&mut self, span: Span) {
        self.checkpoint = None;
        self.wait_for_checkpoint();
        self.is_caught_up = false;
        self.last_round = None;
        let mut window = self.window.write();
        *window = window.successor(span);
    }

    /// Says whether one is under way, which needs a position in the feed.
    fn begin_checkpoint(&mut self, feed: &impl Feed) -> bool {
        if let Some(position) = feed.position().filter(|_| self.checkpoint.is_none()) {
            self.wait_for_checkpoint();
            self.checkpoint = Some(Unfinished::begin(&self.path, &self.window.read(), &position));
        }
        self.checkpoint.is_some()
    }

    fn finish_checkpoint(&mut self, feed: &impl Feed) {
        let Some((checkpoint, position)) = self.checkpoint.take().zip(feed.position()) else { return };
        let replace = checkpoint.finish(&self.window.read(), &position, &feed.state());
        let path = self.path.clone();
        self.replacing = Some(thread::spawn(move || {
            if let Err(error) = replace() {
                tracing::warn!("{} was not written, so a restart will take longer: {error}", path.display());
            }
        }));
    }

    fn wait_for_checkpoint(&mut self) {
        _ = self.replacing.take().map(JoinHandle::join);
    }
}
