//! `whorl combine`: from the events topic to the slices topic, exactly once.

use std::sync::LazyLock;
use std::thread;
use std::time::{Duration, Instant};

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::producer::{BaseRecord, Producer};
use rdkafka::{Offset, TopicPartitionList};
use tokio_util::sync::CancellationToken;
use whorl_schemas::Timestamp;
use whorl_schemas::span::Clock;
use whorl_schemas::wire::{ChunkId, Format, SkipCounts, WireError, decode};
use whorl_service::clock;
use whorl_service::health::Health;
use whorl_service::kafka::{CHUNKS, Context, EVENTS, REQUEST_TIMEOUT, SHARDS, SLICES, Settings, partition_count};
use whorl_service::metrics::{self, Latency};

use super::follower::{Extent, Follower, partitions_if_any};
use super::leftovers::{GROUP, Transactional};
use super::work::Work;
use super::{Detached, Error, key, leftovers, retry, watchdog};
use crate::deployment::random;
use whorl_aggregator_core::{Combiner, Drained, HashKey, Seen, Sharding};

const IDS: Format = Format { name: "a list of chunk ids", magic: *b"\xf7WID", version: 1 };
const ID_LIST: u8 = 1;

const PART: &str = "combiner";
const POLL: Duration = Duration::from_millis(50);
/// After an outage, a consumer that has heard nothing for this long is replaced, in case it is stuck.
const SILENCE: Duration = Duration::from_secs(30);
/// Until it has found the topic of shards, rankers pick their keys out of all its slices.
const DISCOVERY_INTERVAL: Duration = Duration::from_secs(10);
const DISCOVERY_WAIT: Duration = Duration::from_millis(200);

static COMMIT: LazyLock<Latency> = LazyLock::new(|| Latency::new("whorl_commit_seconds", "Time to commit slices."));

pub struct CombineConfig {
    pub kafka: Settings,
    /// With the same one after a restart, it ends its predecessor's transaction and has its partitions at once.
    pub instance: String,
    /// How long a combiner may be silent before others take its partitions.
    pub session_timeout: Duration,
    pub hash_key: Option<String>,
    pub anonymize: bool,
    pub clock: Clock,
}

impl CombineConfig {
    fn heartbeat(&self) -> Duration {
        self.session_timeout / 6
    }
}

/// Runs until `stop`. The topics must exist.
pub fn combine(config: &CombineConfig, health: &Health, stop: &CancellationToken) -> Result<(), Error> {
    metrics::count_events(0, &SkipCounts::default());
    let ended = stop.child_token();
    let _ends_watchdog = ended.clone().drop_guard();
    let settings = config.kafka.clone();
    let timeout = config.session_timeout;
    let reporting = health.clone();
    // It has nothing to finish, so a shutdown does not wait for it.
    thread::spawn(move || watchdog::run(&settings, timeout, &reporting, &ended));

    let mut name = format!("{GROUP}-{}", config.instance);
    let attempt = || {
        let key = key::read_or_propose(&config.kafka, config.hash_key.as_deref())?.key(config.hash_key.as_deref())?;
        let session = Session::new(config, name.clone(), key)?;
        session.run(health, stop).inspect_err(|error| {
            if session.has_namesake(error) {
                name = format!("{GROUP}-{}-{:08x}", config.instance, random() as u32);
                tracing::warn!("another combiner has taken this one's name, so it goes on as {name}");
            }
        })
    };
    retry(PART, health, stop, attempt).map(drop)
}

/// One life of a consumer and its producer. Any error ends it, and the next starts from what was committed.
struct Session<'a> {
    config: &'a CombineConfig,
    name: String,
    key: HashKey,
    consumer: Detached<BaseConsumer<Context>>,
    producer: Transactional,
    id_partitions: i32,
}

impl<'a> Session<'a> {
    fn new(config: &'a CombineConfig, name: String, key: HashKey) -> Result<Self, Error> {
        let timeout_ms = config.session_timeout.as_millis().to_string();
        let heartbeat_ms = config.heartbeat().as_millis().to_string();
        let producer = leftovers::take_over(&config.kafka, &name, config.session_timeout)?;
        let mut consumer = config.kafka.config(&[
            ("session.timeout.ms", &timeout_ms),
            ("heartbeat.interval.ms", &heartbeat_ms),
            ("fetch.wait.max.ms", "100"),
            // A fetch for each chunk costs the broker more than the chunk's bytes do.
            ("fetch.min.bytes", "1000000"),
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
        Ok(Self { config, name, key, consumer, producer, id_partitions })
    }

    fn run(&self, health: &Health, stop: &CancellationToken) -> Result<(), Error> {
        let mut work = None;
        let mut outage = None;
        let mut sharding = None;
        let mut next_discovery = Instant::now();
        while !stop.is_cancelled() {
            if sharding.is_none() && Instant::now() >= next_discovery {
                sharding = self.look_for_shards();
                next_discovery = Instant::now() + DISCOVERY_INTERVAL;
            }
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
                    outage = None;
                    let work = match &mut work {
                        Some(work) => work,
                        None => work.insert(self.begin()?),
                    };
                    work.add(&message, self.config.clock)?;
                }
                Some(Err(error)) if ends_session(&error) => return Err(error.into()),
                Some(Err(error)) if error.rdkafka_error_code() == Some(RDKafkaErrorCode::AllBrokersDown) => {
                    outage.get_or_insert((Instant::now(), error));
                }
                Some(Err(error)) => tracing::debug!("{EVENTS}: {error}"),
                None => {
                    if let Some((_, error)) = outage.take_if(|(since, _)| since.elapsed() > SILENCE) {
                        return Err(error.into());
                    }
                }
            }
            if let Some(work) = work.as_mut().filter(|work| work.is_due()) {
                self.commit(work, sharding)?;
            }
        }
        work.map_or(Ok(()), |mut work| self.commit(&mut work, sharding))
    }

    /// The topic exists once a hub has had rankers.
    fn look_for_shards(&self) -> Option<Sharding> {
        let count = partitions_if_any(&self.consumer, SHARDS, DISCOVERY_WAIT).ok()?.len();
        let sharding = (count > 0).then(|| Sharding::new(self.key.id(), count as u32));
        sharding.inspect(|_| tracing::info!("writing slices to {SHARDS}, in {count} shards"))
    }

    /// Whether it has ended because another combiner has the same name. The two would end each other's sessions for ever.
    fn has_namesake(&self, error: &Error) -> bool {
        // A producer is fenced for other reasons too. The consumer knows by its next heartbeat.
        if matches!(error, Error::Kafka(_)) && self.producer.client().fatal_error().is_some() {
            thread::sleep((2 * self.config.heartbeat()).min(REQUEST_TIMEOUT));
        }
        matches!(self.consumer.client().fatal_error(), Some((RDKafkaErrorCode::FencedInstanceId, _)))
    }

    /// Learns which chunks the assigned partitions' earlier owners have counted.
    fn begin(&self) -> Result<Work, Error> {
        let assignment = self.consumer.assignment()?;
        let ours: Vec<_> = assignment.elements().iter().map(|entry| entry.partition() % self.id_partitions).collect();
        let mut extent = Extent::of(&self.config.kafka, CHUNKS, clock::believed().minus(Seen::MEMORY))?;
        extent.starts.retain(|(_, partition), _| ours.contains(partition));
        let mut ids = Vec::new();
        let mut newer = None;
        // A dead combiner's transaction holds the reading up until the broker has aborted it.
        let patience = self.config.session_timeout + 3 * REQUEST_TIMEOUT;
        Follower::new(&self.config.kafka, extent, false)?.read_to_end(patience, |message| {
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
    fn commit(&self, work: &mut Work, sharding: Option<Sharding>) -> Result<(), Error> {
        let Some((mut open, Drained { messages, by_shard })) = work.take(sharding) else { return Ok(()) };
        // The watchdog would not see a transaction that had only offsets.
        if messages.is_empty() {
            open.ids.entry(0).or_default();
        }
        let started = Instant::now();
        let send = |record: BaseRecord<(), [u8]>| self.producer.send(record).map_err(|(error, _)| error);
        self.producer.begin_transaction()?;
        for message in messages {
            send(leftovers::record(SLICES, &self.name).payload(&message))?;
        }
        for (shard, messages) in (0..).zip(by_shard) {
            let record = || leftovers::record(SHARDS, &self.name).partition(shard);
            messages.iter().try_for_each(|message| send(record().payload(message)))?;
        }
        for (partition, ids) in &open.ids {
            let mut message = IDS.begin();
            message.push(ID_LIST, &(clock::believed(), ids));
            let record = leftovers::record(CHUNKS, &self.name).partition(partition % self.id_partitions);
            send(record.payload(&message.finish()))?;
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
