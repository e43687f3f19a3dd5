//! Reads a topic's committed messages outside any group, and knows when it has caught up.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::{Message, Offset, TopicPartitionList};
use whorl_schemas::Timestamp;
use whorl_service::kafka::{Context, REQUEST_TIMEOUT, Settings, partition_count};

use super::{Detached, Error};

/// An offset for each partition.
pub(super) type Offsets = BTreeMap<i32, i64>;

pub(super) type Client = Detached<BaseConsumer<Context>>;

/// Where a topic's partitions start and end.
pub(super) struct Extent {
    pub(super) starts: Offsets,
    /// Open transactions included. A reader of committed messages is told of an earlier end while one is open, and
    /// would take itself for caught up before that transaction's outcome is known.
    pub(super) ends: Offsets,
}

impl Extent {
    /// From the first message that was written at `since` or later.
    pub(super) fn of(settings: &Settings, topic: &str, since: Timestamp) -> Result<Self, Error> {
        let mut config = settings.config(&[]);
        let client: Client =
            Detached::new(config.set("isolation.level", "read_uncommitted").create_with_context(Context::default()))?;
        let partitions = partition_count(client.client(), topic)?;
        let ends = offsets_at(&client, topic, partitions, Offset::End)?;
        if ends.len() != partitions as usize {
            return Err(KafkaError::MetadataFetch(RDKafkaErrorCode::LeaderNotAvailable).into());
        }
        let mut starts = ends.clone();
        starts.extend(offsets_at(&client, topic, partitions, Offset::Offset(since.as_millis() as i64))?);
        Ok(Self { starts, ends })
    }
}

/// The first offset at `time` or later, of each partition that has one. The end depends on the client's isolation level.
pub(super) fn offsets_at(client: &Client, topic: &str, partitions: i32, time: Offset) -> Result<Offsets, KafkaError> {
    let mut times = TopicPartitionList::new();
    (0..partitions).try_for_each(|partition| times.add_partition_offset(topic, partition, time))?;
    let mut offsets = Offsets::new();
    for entry in client.offsets_for_times(times, REQUEST_TIMEOUT)?.elements() {
        entry.error()?;
        if let Offset::Offset(offset) = entry.offset() {
            offsets.insert(entry.partition(), offset);
        }
    }
    Ok(offsets)
}

pub(super) struct Follower {
    client: Client,
    topic: &'static str,
    /// After the last message that was handed over.
    next: Offsets,
    pub(super) ends: Offsets,
}

impl Follower {
    /// Reads the partitions in `extent.starts`. With `reports_lag`, it is what the process's lag is measured by.
    pub(super) fn new(
        settings: &Settings,
        topic: &'static str,
        extent: Extent,
        reports_lag: bool,
    ) -> Result<Self, Error> {
        let mut config = settings.config(&[("fetch.wait.max.ms", "100"), ("fetch.queue.backoff.ms", "10")]);
        config.set("group.id", "whorl-read").set("enable.auto.commit", "false").set("auto.offset.reset", "earliest");
        config
            .set("isolation.level", "read_committed")
            .set("statistics.interval.ms", if reports_lag { "1000" } else { "0" });
        let client = Detached::new(config.create_with_context(Context::default()))?;
        let mut follower = Self { client, topic, next: Offsets::new(), ends: extent.ends };
        follower.add(extent.starts)?;
        Ok(follower)
    }

    fn add(&mut self, starts: Offsets) -> Result<(), KafkaError> {
        let mut partitions = TopicPartitionList::new();
        for (partition, offset) in &starts {
            partitions.add_partition_offset(self.topic, *partition, Offset::Offset(*offset))?;
        }
        self.client.incremental_assign(&partitions)?;
        self.next.extend(starts);
        Ok(())
    }

    /// Takes on the partitions that were added since the start, if Kafka says so within `wait`.
    pub(super) fn discover(&mut self, wait: Duration) -> Result<(), KafkaError> {
        let metadata = self.client.fetch_metadata(Some(self.topic), wait)?;
        let partitions = metadata.topics().iter().flat_map(|topic| topic.partitions()).map(|partition| partition.id());
        let new: Offsets = partitions.filter(|id| !self.next.contains_key(id)).map(|id| (id, 0)).collect();
        if new.is_empty() { Ok(()) } else { self.add(new) }
    }

    /// The client recovers from errors by itself, and its context logs them.
    pub(super) fn next(&mut self, wait: Duration) -> Option<Vec<u8>> {
        let message = self.client.poll(wait)?.inspect_err(|error| tracing::debug!("{}: {error}", self.topic)).ok()?;
        self.next.insert(message.partition(), message.offset() + 1);
        Some(message.payload().unwrap_or_default().into())
    }

    pub(super) fn is_caught_up(&self) -> bool {
        // Only the client's own position moves over the markers that end transactions.
        let positions = self.client.position().unwrap_or_default();
        self.next.iter().all(|(partition, next)| {
            let position = positions.find_partition(self.topic, *partition).and_then(|entry| entry.offset().to_raw());
            position.unwrap_or(0).max(*next) >= self.ends.get(partition).copied().unwrap_or(0)
        })
    }

    /// Hands over every message up to the end, unless none comes for `patience`.
    pub(super) fn read_to_end(mut self, patience: Duration, mut each: impl FnMut(Vec<u8>)) -> Result<(), KafkaError> {
        let mut last_progress = Instant::now();
        while !self.is_caught_up() {
            if let Some(message) = self.next(Duration::from_millis(20)) {
                each(message);
                last_progress = Instant::now();
            } else if last_progress.elapsed() > patience {
                return Err(KafkaError::MessageConsumption(RDKafkaErrorCode::OperationTimedOut));
            }
        }
        Ok(())
    }

    pub(super) fn offsets(&self) -> &Offsets {
        &self.next
    }
}
