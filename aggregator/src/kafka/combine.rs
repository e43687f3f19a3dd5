//! `whorl combine`: from the events topic to the slices topic, exactly once.

use std::sync::LazyLock;
use std::thread;
use std::time::{Duration, Instant};

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::producer::{BaseRecord, Producer, ThreadedProducer};
use rdkafka::{Offset, TopicPartitionList};
use tokio_util::sync::CancellationToken;
use whorl_schemas::Timestamp;
use whorl_schemas::span::Clock;
use whorl_schemas::wire::{ChunkId, Format, SkipCounts, WireError, decode};
use whorl_service::clock;
use whorl_service::health::Health;
use whorl_service::kafka::{CHUNKS, Context, EVENTS, REQUEST_TIMEOUT, SLICES, Settings, partition_count};
use whorl_service::metrics::{self, Latency};

use super::follower::{Extent, Follower};
use super::work::Work;
use super::{Detached, Error, key, leftovers, retry};
use crate::deployment::random;
use whorl_aggregator_core::{Combiner, HashKey, Seen};

const IDS: Format = Format { name: "a list of chunk ids", magic: *b"\xf7WID", version: 1 };
const ID_LIST: u8 = 1;

const PART: &str = "combiner";
const GROUP: &str = "whorl-combine";
const POLL: Duration = Duration::from_millis(50);

static COMMIT: LazyLock<Latency> = LazyLock::new(|| Latency::new("whorl_commit_seconds", "Time to commit slices."));

pub struct CombineConfig {
    pub kafka: Settings,
    /// Unique among combiners and the same after a restart, which can then end its predecessor's transaction at once.
    pub instance: String,
    /// How long a combiner may be silent before others take its partitions.
    pub session_timeout: Duration,
    pub hash_key: Option<String>,
    pub anonymize: bool,
    pub clock: Clock,
}

/// Runs until `stop`. The topics must exist.
pub fn combine(config: &CombineConfig, health: &Health, stop: &CancellationToken) -> Result<(), Error> {
    metrics::count_events(0, &SkipCounts::default());
    let attempt = || {
        let key = key::read_or_propose(&config.kafka, config.hash_key.as_deref())?.key(config.hash_key.as_deref())?;
        Session::new(config, key)?.run(health, stop)
    };
    retry(PART, health, stop, attempt).map(drop)
}

/// One life of a consumer and its producer. Any error ends it, and the next starts from what was committed.
struct Session<'a> {
    config: &'a CombineConfig,
    key: HashKey,
    consumer: Detached<BaseConsumer<Context>>,
    producer: Detached<ThreadedProducer<Context>>,
    id_partitions: i32,
}

impl<'a> Session<'a> {
    fn new(config: &'a CombineConfig, key: HashKey) -> Result<Self, Error> {
        let name = format!("{GROUP}-{}", config.instance);
        let timeout_ms = config.session_timeout.as_millis().to_string();
        let heartbeat_ms = (config.session_timeout / 6).as_millis().to_string();

        // Slices are mostly hashes, and not worth compressing.
        let mut producer = config.kafka.config(&[("transaction.timeout.ms", &timeout_ms)]);
        let producer: Detached<ThreadedProducer<_>> =
            Detached::new(producer.set("transactional.id", &name).create_with_context(Context::default()))?;
        producer.init_transactions(2 * REQUEST_TIMEOUT)?;
        leftovers::abort(&config.kafka, &producer, GROUP)?;

        let mut consumer = config.kafka.config(&[
            ("session.timeout.ms", &timeout_ms),
            ("heartbeat.interval.ms", &heartbeat_ms),
            ("fetch.wait.max.ms", "100"),
            ("fetch.queue.backoff.ms", "10"),
            ("statistics.interval.ms", "1000"),
        ]);
        consumer.set("group.id", GROUP).set("group.instance.id", &name).set("auto.offset.reset", "earliest");
        consumer.set("enable.auto.commit", "false").set("isolation.level", "read_committed");
        // Work is dropped at each rebalance, so every partition must then be read again from its committed offset.
        consumer.set("group.protocol", "classic").set("partition.assignment.strategy", "roundrobin");
        let consumer: Detached<BaseConsumer<_>> = Detached::new(consumer.create_with_context(Context::default()))?;
        let id_partitions = partition_count(consumer.client(), CHUNKS)?;
        consumer.subscribe(&[EVENTS])?;
        Ok(Self { config, key, consumer, producer, id_partitions })
    }

    fn run(&self, health: &Health, stop: &CancellationToken) -> Result<(), Error> {
        let mut work = None;
        while !stop.is_cancelled() {
            // Events that come as JSON are admitted here, by the clock.
            if clock::check(health).is_none() {
                thread::sleep(POLL);
                continue;
            }
            let polled = self.consumer.poll(POLL);
            if self.consumer.context().take_rebalanced() {
                // Another combiner may be counting the same events by now.
                work = None;
                health.set_ready(PART);
            }
            match polled {
                Some(Ok(message)) => {
                    let work = match &mut work {
                        Some(work) => work,
                        None => work.insert(self.begin()?),
                    };
                    work.add(&message, self.config.clock)?;
                }
                Some(Err(error)) if ends_session(&error) => return Err(error.into()),
                Some(Err(error)) => tracing::debug!("{EVENTS}: {error}"),
                None => {}
            }
            if let Some(work) = work.as_mut().filter(|work| work.is_due()) {
                self.commit(work)?;
            }
        }
        work.map_or(Ok(()), |mut work| self.commit(&mut work))
    }

    /// Learns which chunks the assigned partitions' earlier owners have counted.
    fn begin(&self) -> Result<Work, Error> {
        let assignment = self.consumer.assignment()?;
        let ours: Vec<_> = assignment.elements().iter().map(|entry| entry.partition() % self.id_partitions).collect();
        let mut extent = Extent::of(&self.config.kafka, CHUNKS, clock::believed().minus(Seen::MEMORY))?;
        extent.starts.retain(|partition, _| ours.contains(partition));
        let mut ids = Vec::new();
        let mut newer = None;
        // A dead combiner's transaction holds the reading up until the broker has aborted it.
        let patience = self.config.session_timeout + 3 * REQUEST_TIMEOUT;
        Follower::new(&self.config.kafka, CHUNKS, extent, false)?.read_to_end(patience, |message| {
            match read_ids(&message, &mut ids) {
                Err(error @ WireError::Newer { .. }) => newer = Some(error),
                Err(error) => tracing::warn!("skipped a message in {CHUNKS}: {error}"),
                Ok(()) => {}
            }
        })?;
        newer.map_or(Ok(()), |error| Err(Error::Newer(error)))?;
        ids.sort_by_key(|(time, _)| *time);
        let mut seen = Seen::default();
        for (time, id) in ids {
            seen.insert(id, time);
        }
        tracing::info!("combining {} partitions", ours.len());
        let combiner = Combiner::new(self.key.clone(), random(), self.config.anonymize);
        Ok(Work::new(combiner, seen))
    }

    /// Slices, chunk ids and offsets: all of them or none.
    fn commit(&self, work: &mut Work) -> Result<(), Error> {
        let Some((open, messages)) = work.take() else { return Ok(()) };
        let started = Instant::now();
        let send = |record: BaseRecord<(), Vec<u8>>| self.producer.send(record).map_err(|(error, _)| error);
        self.producer.begin_transaction()?;
        for message in messages {
            send(BaseRecord::to(SLICES).payload(&message))?;
        }
        for (partition, ids) in &open.ids {
            let mut message = IDS.begin();
            message.push(ID_LIST, &(clock::believed(), ids));
            send(BaseRecord::to(CHUNKS).partition(partition % self.id_partitions).payload(&message.finish()))?;
        }
        let mut offsets = TopicPartitionList::new();
        for (partition, offset) in open.offsets {
            offsets.add_partition_offset(EVENTS, partition, Offset::Offset(offset))?;
        }
        let membership = self.consumer.group_metadata().filter(|_| !self.consumer.assignment_lost());
        let membership = membership.ok_or(KafkaError::Rebalance(RDKafkaErrorCode::AssignmentLost))?;
        self.producer.send_offsets_to_transaction(&offsets, &membership, REQUEST_TIMEOUT)?;
        self.producer.commit_transaction(REQUEST_TIMEOUT)?;
        metrics::count_events(open.accepted, &open.skipped);
        COMMIT.record(started.elapsed());
        Ok(())
    }
}

/// The client recovers from the rest by itself.
fn ends_session(error: &KafkaError) -> bool {
    use RDKafkaErrorCode::{AllBrokersDown, BrokerTransportFailure, Resolve};
    !matches!(error.rdkafka_error_code(), Some(BrokerTransportFailure | AllBrokersDown | Resolve))
}

fn read_ids(message: &[u8], ids: &mut Vec<(Timestamp, ChunkId)>) -> Result<(), WireError> {
    for record in IDS.open(message)? {
        if let (ID_LIST, record) = record? {
            let (time, list): (Timestamp, Vec<ChunkId>) = decode(record)?;
            ids.extend(list.into_iter().map(|id| (time, id)));
        }
    }
    Ok(())
}
