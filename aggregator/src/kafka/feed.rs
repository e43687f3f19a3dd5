//! Feeds a window from the topics of slices.

use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;
use whorl_aggregator_core::{Holding, Seen, Sharding, shard_count_in};
use whorl_schemas::Timestamp;
use whorl_schemas::span::Clock;
use whorl_service::clock;
use whorl_service::health::Health;
use whorl_service::kafka::{REQUEST_TIMEOUT, RETRY_PAUSE, SHARDS, SLICES, Settings};

use super::follower::{Extent, Follower, Partition, Surveyor};
use super::{Error, key, retry};
use crate::checkpoint::Position;
use crate::deployment::Deployment;
use crate::merger::{Delivery, Feed};
use crate::ranker::{Ended, Ranker};
use crate::shards::Terms;

const PART: &str = "ranker";
const DISCOVERY_INTERVAL: Duration = Duration::from_secs(10);
/// Short, since the tick waits meanwhile.
const DISCOVERY_WAIT: Duration = Duration::from_millis(200);
/// Added to the number of a partition of [`SHARDS`], in a checkpoint.
const IN_SHARDS: u64 = 1 << 32;

/// Runs a hub's ranker until `stop`. The topics must exist.
pub fn rank(
    settings: &Settings,
    hash_key: Option<&str>,
    mut ranker: Ranker,
    health: &Health,
    stop: &CancellationToken,
) -> Result<(), Error> {
    loop {
        let found = retry(PART, health, stop, || find_deployment(settings, hash_key))?;
        let Some(deployment) = found else { return Ok(()) };
        if let Some(rankers) = &ranker.config().rankers {
            let Some(deployment) = &deployment else {
                health.set_unready(PART, crate::shards::Missing::Combiner);
                std::thread::sleep(RETRY_PAUSE);
                continue;
            };
            let count = retry(PART, health, stop, || Surveyor::new(settings)?.partition_count(SHARDS))?;
            let Some(count) = count else { return Ok(()) };
            rankers.set_terms(Terms {
                deployment: deployment.id,
                sharding: Sharding::new(deployment.key_id, count as u32),
                max_keys: ranker.config().max_keys,
                pinned: if let Clock::Pinned(time) = ranker.config().clock { Some(time) } else { None },
            });
            health.set_unready(PART, "catching up");
        }
        let holding = ranker.window().read().holding();
        let reading = Reading { settings, holding, clock: ranker.config().clock, now: clock::believed(), health, stop };
        let Some(feed) = KafkaFeed::open(reading, deployment, |fits| ranker.restore(fits))? else { return Ok(()) };
        if ranker.run(feed, stop)? == Ended::Stopped {
            return Ok(());
        }
    }
}

/// A ranker hashes nothing itself, so without a key of its own it leaves the choice to the combiners.
fn find_deployment(settings: &Settings, hash_key: Option<&str>) -> Result<Option<Deployment>, Error> {
    if hash_key.is_none() {
        return key::read(settings);
    }
    let deployment = key::read_or_propose(settings, hash_key)?;
    deployment.key(hash_key)?;
    Ok(Some(deployment))
}

/// What is read, and for whom.
#[derive(Clone, Copy)]
pub(crate) struct Reading<'a> {
    pub(crate) settings: &'a Settings,
    pub(crate) holding: Holding,
    pub(crate) clock: Clock,
    /// By the wall clock.
    pub(crate) now: Timestamp,
    pub(crate) health: &'a Health,
    pub(crate) stop: &'a CancellationToken,
}

impl Reading<'_> {
    /// Every window reads all of [`SLICES`]. It has the slices of combiners that do not know of shards, or did not yet.
    fn wants(&self, (topic, number): Partition) -> bool {
        match self.holding {
            Holding::Everything => true,
            Holding::Shard(_, index) => topic == SLICES || number as u32 == index,
            Holding::NoKeys => topic == SLICES,
        }
    }

    fn extent(&self, since: Timestamp) -> Result<Extent, Error> {
        let surveyor = Surveyor::new(self.settings)?;
        let mut partitions = surveyor.partitions(SLICES)?;
        if self.holding == Holding::Everything {
            partitions.extend(surveyor.partitions_if_any(SHARDS)?);
        } else if self.holding != Holding::NoKeys {
            partitions.extend(surveyor.partitions(SHARDS)?);
        }
        partitions.retain(|partition| self.wants(*partition));
        Ok(surveyor.extent(&partitions, since)?)
    }
}

pub(crate) struct KafkaFeed<'a> {
    reading: Reading<'a>,
    pub(super) follower: Follower,
    /// `None` until a combiner has run.
    deployment: Option<Deployment>,
    discovered: Instant,
    has_found_shards: bool,
}

impl<'a> KafkaFeed<'a> {
    /// Goes on from where `restore` says, or else from before the window. `None` if a stop came first.
    pub(crate) fn open(
        reading: Reading<'a>,
        deployment: Option<Deployment>,
        restore: impl FnOnce(&dyn Fn(&Position) -> bool) -> Option<(Position, Vec<u8>)>,
    ) -> Result<Option<Self>, Error> {
        let since = if reading.clock == Clock::Wall { reading.now.minus(Seen::MEMORY) } else { Timestamp::default() };
        let extent = retry(PART, reading.health, reading.stop, || reading.extent(since))?;
        let Some(mut extent) = extent else { return Ok(None) };
        let offsets = |position: &Position| {
            let all = position.offsets.iter().map(|(number, offset)| (partition_of(*number), *offset as i64));
            all.filter(|(partition, _)| reading.wants(*partition)).collect::<Vec<_>>()
        };
        let restored = restore(&|position| {
            let is_within = |(partition, offset): &(Partition, i64)| extent.ends.get(partition) >= Some(offset);
            let is_ours = deployment.as_ref().is_some_and(|ours| ours.id == position.deployment);
            is_ours && offsets(position).iter().all(is_within)
        });
        for (partition, offset) in restored.iter().flat_map(|(position, _)| offsets(position)) {
            extent.starts.entry(partition).and_modify(|start| *start = offset.max(*start));
        }
        let follower = Follower::new(reading.settings, extent, true)?;
        Ok(Some(Self { reading, follower, deployment, discovered: Instant::now(), has_found_shards: false }))
    }

    /// Waits until it reads so many shards, since without them the counts would be too low.
    fn follow_shards(&mut self, count: u32) -> Result<(), Error> {
        let follows_all = |follower: &Follower| follower.offsets().contains_key(&(SHARDS, count as i32 - 1));
        if !follows_all(&self.follower) {
            retry(PART, self.reading.health, self.reading.stop, || {
                self.follower.discover(SHARDS, REQUEST_TIMEOUT)?;
                if follows_all(&self.follower) { Ok(()) } else { Err(Error::Shards(count)) }
            })?;
            self.has_found_shards = true;
        }
        Ok(())
    }
}

fn partition_of(number: u64) -> Partition {
    (if number >= IN_SHARDS { SHARDS } else { SLICES }, (number % IN_SHARDS) as i32)
}

fn number_of((topic, number): Partition) -> u64 {
    number as u64 + if topic == SHARDS { IN_SHARDS } else { 0 }
}

impl Feed for KafkaFeed<'_> {
    type Error = Error;

    fn next(&mut self, wait: Duration) -> Result<Option<Delivery>, Error> {
        if self.discovered.elapsed() > DISCOVERY_INTERVAL {
            self.follower.discover(SLICES, DISCOVERY_WAIT).unwrap_or_else(|error| tracing::debug!("{SLICES}: {error}"));
            self.discovered = Instant::now();
        }
        let Some(message) = self.follower.next(wait) else { return Ok(None) };
        if let Some(count) = shard_count_in(&message).filter(|_| self.reading.holding == Holding::Everything) {
            self.follow_shards(count)?;
        }
        if self.deployment.is_none() {
            let Reading { settings, health, stop, .. } = self.reading;
            self.deployment = retry(PART, health, stop, || key::read(settings))?.flatten();
        }
        if self.deployment.is_none() {
            tracing::warn!("skipped a message in {SLICES} that is from before any combiner started");
        }
        Ok(self.deployment.as_ref().map(|deployment| Delivery { messages: vec![message], key: deployment.key_id }))
    }

    fn is_caught_up(&mut self) -> bool {
        self.follower.is_caught_up()
    }

    fn look_for_end(&mut self) {
        match self.reading.extent(Timestamp::now()) {
            Ok(extent) => self.follower.ends = extent.ends,
            Err(error) => tracing::debug!("{SLICES}: {error}"),
        }
    }

    fn has_found_more(&mut self) -> bool {
        std::mem::take(&mut self.has_found_shards)
    }

    fn position(&self) -> Option<Position> {
        let deployment = self.deployment.as_ref()?;
        let offsets = self.follower.offsets().iter().map(|(partition, offset)| (number_of(*partition), *offset as u64));
        Some(Position { deployment: deployment.id, key: deployment.key_id, offsets: offsets.collect() })
    }
}
