//! Ends what an earlier life of a transactional producer has left open.
//!
//! A lone broker that starts after a crash may record a transaction as ended without marking that in its partitions. Readers
//! then wait there for ever, or until the producer's next commit makes the aborted records count too.

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::producer::{BaseRecord, Producer, ThreadedProducer};
use rdkafka::{Offset, TopicPartitionList};
use whorl_service::kafka::{CHUNKS, Context, REQUEST_TIMEOUT, SLICES, Settings, partition_count};

use super::{Detached, Error};

/// Aborts a transaction that touches every partition to which a combiner writes, that of its `group`'s offsets included.
pub(super) fn abort(settings: &Settings, producer: &ThreadedProducer<Context>, group: &str) -> Result<(), Error> {
    producer.begin_transaction()?;
    for topic in [SLICES, CHUNKS] {
        for partition in 0..partition_count(producer.client(), topic)? {
            producer.send(BaseRecord::<(), ()>::to(topic).partition(partition)).map_err(|(error, _)| error)?;
        }
    }
    // The offset is of a topic that the group does not read, and comes from outside the group, which is yet to be joined.
    let outsider: Detached<BaseConsumer<Context>> =
        Detached::new(settings.config(&[]).set("group.id", group).create_with_context(Context::default()))?;
    let membership = outsider.group_metadata().ok_or(KafkaError::Global(RDKafkaErrorCode::UnknownGroup))?;
    let mut offsets = TopicPartitionList::new();
    offsets.add_partition_offset(CHUNKS, 0, Offset::Offset(0))?;
    producer.send_offsets_to_transaction(&offsets, &membership, REQUEST_TIMEOUT)?;
    producer.flush(REQUEST_TIMEOUT)?;
    Ok(producer.abort_transaction(REQUEST_TIMEOUT)?)
}
