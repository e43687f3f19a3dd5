//! Reads partitions' committed messages outside any group, and knows when it has caught up.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::{Message, Offset, TopicPartitionList};
use whorl_schemas::Timestamp;
use whorl_service::kafka::{Context, REQUEST_TIMEOUT, Settings, partition_count};

use super::{Detached, Error};

/// A topic, and a partition's number there.
pub(super) type Partition = (&'static str, i32);
pub(super) type Offsets = BTreeMap<Partition, i64>;

pub(super) type Client = Detached<BaseConsumer<Context>>;

/// Where some partitions start and end.
pub(super) struct Extent {
    pub(super) starts: Offsets,
    /// Open transactions included. A reader of committed messages is told of an earlier end while one is open, and
    /// would take itself for caught up before that transaction's outcome is known.
    pub(super) ends: Offsets,
}

impl Extent {
    /// [`Surveyor::extent`] of a whole topic.
    pub(super) fn of(settings: &Settings, topic: &'static str, since: Timestamp) -> Result<Self, Error> {
        let surveyor = Surveyor::new(settings)?;
        Ok(surveyor.extent(&surveyor.partitions(topic)?, since)?)
    }
}

/// Asks Kafka what its topics hold.
pub(super) struct Surveyor(Client);

impl Surveyor {
    pub(super) fn new(settings: &Settings) -> Result<Self, Error> {
        let mut config = settings.config(&[]);
        Detached::new(config.set("isolation.level", "read_uncommitted").create_with_context(Context::default()))
            .map(Self)
    }

    pub(super) fn partition_count(&self, topic: &str) -> Result<i32, Error> {
        Ok(partition_count(self.0.client(), topic)?)
    }

    pub(super) fn partitions(&self, topic: &'static str) -> Result<Vec<Partition>, Error> {
        Ok((0..self.partition_count(topic)?).map(|number| (topic, number)).collect())
    }

    pub(super) fn partitions_if_any(&self, topic: &'static str) -> Result<Vec<Partition>, KafkaError> {
        partitions_if_any(&self.0, topic, REQUEST_TIMEOUT)
    }

    /// From the first message that was written at `since` or later.
    pub(super) fn extent(&self, partitions: &[Partition], since: Timestamp) -> Result<Extent, KafkaError> {
        let ends = offsets_at(&self.0, partitions, Offset::End)?;
        if ends.len() != partitions.len() {
            return Err(KafkaError::MetadataFetch(RDKafkaErrorCode::LeaderNotAvailable));
        }
        let mut starts = ends.clone();
        starts.extend(offsets_at(&self.0, partitions, Offset::Offset(since.as_millis() as i64))?);
        Ok(Extent { starts, ends })
    }
}

/// None of a topic that does not exist, or that this account may not use. A producer's asking could create it.
pub(super) fn partitions_if_any(
    consumer: &Client,
    topic: &'static str,
    wait: Duration,
) -> Result<Vec<Partition>, KafkaError> {
    let metadata = consumer.fetch_metadata(Some(topic), wait)?;
    Ok(metadata.topics().iter().flat_map(|it| it.partitions()).map(|partition| (topic, partition.id())).collect())
}

/// The first offset at `time` or later, of each partition that has one. The end depends on the client's isolation level.
pub(super) fn offsets_at(client: &Client, partitions: &[Partition], time: Offset) -> Result<Offsets, KafkaError> {
    let mut times = TopicPartitionList::new();
    partitions.iter().try_for_each(|(topic, number)| times.add_partition_offset(topic, *number, time))?;
    let found = client.offsets_for_times(times, REQUEST_TIMEOUT)?;
    let mut offsets = Offsets::new();
    for &(topic, number) in partitions {
        let Some(entry) = found.find_partition(topic, number) else { continue };
        entry.error()?;
        if let Offset::Offset(offset) = entry.offset() {
            offsets.insert((topic, number), offset);
        }
    }
    Ok(offsets)
}

pub(super) struct Follower {
    client: Client,
    topics: Vec<&'static str>,
    /// After the last message that was handed over.
    next: Offsets,
    pub(super) ends: Offsets,
}

impl Follower {
    /// Reads the partitions in `extent.starts`. With `reports_lag`, it is part of what the process's lag is measured by.
    pub(super) fn new(settings: &Settings, extent: Extent, reports_lag: bool) -> Result<Self, Error> {
        let mut config = settings.config(&[("fetch.wait.max.ms", "100"), ("fetch.queue.backoff.ms", "10")]);
        config.set("group.id", "whorl-read").set("enable.auto.commit", "false").set("auto.offset.reset", "earliest");
        config
            .set("isolation.level", "read_committed")
            .set("statistics.interval.ms", if reports_lag { "1000" } else { "0" });
        let client = Detached::new(config.create_with_context(Context::default()))?;
        let mut follower = Self { client, topics: Vec::new(), next: Offsets::new(), ends: extent.ends };
        follower.add(extent.starts)?;
        Ok(follower)
    }

    fn add(&mut self, starts: Offsets) -> Result<(), KafkaError> {
        let mut partitions = TopicPartitionList::new();
        for (&(topic, number), offset) in &starts {
            partitions.add_partition_offset(topic, number, Offset::Offset(*offset))?;
            if !self.topics.contains(&topic) {
                self.topics.push(topic);
            }
        }
        self.client.incremental_assign(&partitions)?;
        self.next.extend(starts);
        Ok(())
    }

    /// Takes on those of a topic's partitions that it does not read yet, if Kafka names them within `wait`.
    pub(super) fn discover(&mut self, topic: &'static str, wait: Duration) -> Result<(), KafkaError> {
        let partitions = partitions_if_any(&self.client, topic, wait)?.into_iter();
        let new: Offsets = partitions.filter(|it| !self.next.contains_key(it)).map(|it| (it, 0)).collect();
        if new.is_empty() { Ok(()) } else { self.add(new) }
    }

    /// The client recovers from errors by itself, and its context logs them.
    pub(super) fn next(&mut self, wait: Duration) -> Option<Vec<u8>> {
        let message =
            self.client.poll(wait)?.inspect_err(|error| tracing::debug!("{:?}: {error}", self.topics)).ok()?;
        let topic = self.topics.iter().find(|topic| **topic == message.topic())?;
        self.next.insert((topic, message.partition()), message.offset() + 1);
        Some(message.payload().unwrap_or_default().into())
    }

    pub(super) fn is_caught_up(&self) -> bool {
        self.has_reached(&self.ends)
    }

    /// Where the committed messages of its partitions end now.
    pub(super) fn committed_ends(&self) -> Result<Offsets, KafkaError> {
        offsets_at(&self.client, &self.next.keys().copied().collect::<Vec<_>>(), Offset::End)
    }

    pub(super) fn has_reached(&self, ends: &Offsets) -> bool {
        // Only the client's own position moves over the markers that end transactions.
        let positions = self.client.position().unwrap_or_default();
        self.next.iter().all(|(&(topic, number), next)| {
            let position = positions.find_partition(topic, number).and_then(|entry| entry.offset().to_raw());
            position.unwrap_or(0).max(*next) >= ends.get(&(topic, number)).copied().unwrap_or(0)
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
