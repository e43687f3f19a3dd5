//! Ends what an earlier life of a transactional producer has left open.
//!
//! A lone broker that starts after a crash may record a transaction as ended without marking that in its partitions. Readers
//! then wait there for ever, or until the producer's next commit makes the aborted records count too.

use std::time::Duration;

use rdkafka::consumer::Consumer;
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::message::{Header, Headers, OwnedHeaders};
use rdkafka::producer::{BaseRecord, Producer, ThreadedProducer};
use rdkafka::{Message, Offset, TopicPartitionList};
use whorl_service::kafka::{CHUNKS, Context, REQUEST_TIMEOUT, SHARDS, SLICES, Settings, partition_count};

use super::follower::{Client, Partition, partitions_if_any};
use super::{Detached, Error};

/// The combiners' consumer group, and the start of their transactional ids.
pub(super) const GROUP: &str = "whorl-combine";
/// On each record of a transaction, so that whoever finds it open knows whose it is.
const ID_HEADER: &str = "whorl-transactional-id";

pub(super) type Transactional = Detached<ThreadedProducer<Context>>;

/// A record for a transaction of the producer `id`.
pub(super) fn record<'a>(topic: &'a str, id: &str) -> BaseRecord<'a, (), [u8]> {
    BaseRecord::to(topic).headers(OwnedHeaders::new().insert(Header { key: ID_HEADER, value: Some(id) }))
}

/// `None` unless a combiner has named itself in it.
pub(super) fn author(message: &impl Message) -> Option<String> {
    let id = message.headers()?.iter().find(|header| header.key == ID_HEADER)?.value?;
    str::from_utf8(id).ok().filter(|id| id.starts_with(GROUP)).map(Into::into)
}

/// A producer with nothing left open under `id`. Any other that has this id can commit no more.
pub(super) fn take_over(settings: &Settings, id: &str, timeout: Duration) -> Result<Transactional, Error> {
    // Slices are mostly hashes, and not worth compressing.
    let mut config = settings.config(&[("transaction.timeout.ms", &timeout.as_millis().to_string())]);
    let producer: Transactional =
        Detached::new(config.set("transactional.id", id).create_with_context(Context::default()))?;
    producer.init_transactions(2 * REQUEST_TIMEOUT)?;
    abort(settings, &producer, id)?;
    Ok(producer)
}

/// All to which a combiner's transaction may write records.
pub(super) fn written_partitions(consumer: &Client) -> Result<Vec<Partition>, KafkaError> {
    let mut partitions = partitions_if_any(consumer, SHARDS, REQUEST_TIMEOUT)?;
    for topic in [SLICES, CHUNKS] {
        partitions.extend((0..partition_count(consumer.client(), topic)?).map(|number| (topic, number)));
    }
    Ok(partitions)
}

/// Aborts a transaction that touches every partition to which a combiner writes, that of the group's offsets included.
fn abort(settings: &Settings, producer: &Transactional, id: &str) -> Result<(), Error> {
    // The offset is of a topic that the group does not read, and comes from outside the group, which is yet to be joined.
    let outsider: Client =
        Detached::new(settings.config(&[]).set("group.id", GROUP).create_with_context(Context::default()))?;
    let partitions = written_partitions(&outsider)?;
    producer.begin_transaction()?;
    for (topic, partition) in partitions {
        producer.send(record(topic, id).partition(partition)).map_err(|(error, _)| error)?;
    }
    let membership = outsider.group_metadata().ok_or(KafkaError::Global(RDKafkaErrorCode::UnknownGroup))?;
    let mut offsets = TopicPartitionList::new();
    offsets.add_partition_offset(CHUNKS, 0, Offset::Offset(0))?;
    producer.send_offsets_to_transaction(&offsets, &membership, REQUEST_TIMEOUT)?;
    producer.flush(REQUEST_TIMEOUT)?;
    Ok(producer.abort_transaction(REQUEST_TIMEOUT)?)
}
