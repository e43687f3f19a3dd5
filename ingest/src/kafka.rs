//! Stores chunks in the events topic.

use std::time::Duration;

use futures_util::FutureExt;
use rdkafka::producer::{FutureProducer, FutureRecord, Producer};
use whorl_service::clock;
use whorl_service::health::Health;
use whorl_service::kafka::{self, Context, EVENTS, Settings};

use crate::{Sealed, Sink, Stored, Unavailable};

const PROBE_INTERVAL: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct KafkaSink {
    producer: FutureProducer<Context>,
    settings: Settings,
}

impl KafkaSink {
    pub fn new(settings: &Settings) -> Result<Self, kafka::Error> {
        let mut config = settings.config(&[
            ("compression.type", "lz4"),
            ("linger.ms", "2"),
            ("message.timeout.ms", "8000"),
            ("queue.buffering.max.kbytes", "262144"),
        ]);
        // A topic that the broker made on demand would lack Whorl's partitions and retention.
        config.set("acks", "all").set("enable.idempotence", "true").set("allow.auto.create.topics", "false");
        let producer = config.create_with_context(Context::default()).map_err(kafka::Error::setting)?;
        Ok(Self { producer, settings: settings.clone() })
    }

    /// Makes sure of the topic, and from then on keeps `health` told whether Kafka answers and the clock is steady.
    pub async fn watch(self, health: Health) -> Result<(), kafka::Error> {
        loop {
            self.settings.wait_for_topics(&[EVENTS], &health).await?;
            loop {
                clock::check(&health);
                tokio::time::sleep(PROBE_INTERVAL).await;
                let producer = self.producer.clone();
                let probe = tokio::task::spawn_blocking(move || kafka::partition_count(producer.client(), EVENTS));
                if !matches!(probe.await, Ok(Ok(_))) {
                    break;
                }
            }
        }
    }
}

impl Sink for KafkaSink {
    fn store(&self, chunk: Sealed) -> Stored {
        let mut record = FutureRecord::<[u8], _>::to(EVENTS).payload(&chunk.bytes);
        // A repeat must reach the combiner that saw the original.
        record.key = chunk.id.as_ref().map(|id| &id.batch[..]);
        let delivery = self.producer.send_result(record).map_err(|(error, _)| error);
        let unavailable =
            |cause: &dyn std::fmt::Display| Unavailable(format!("Kafka did not take the events: {cause}"));
        async move {
            match delivery.map_err(|error| unavailable(&error))?.await {
                Ok(Ok(_)) => Ok(()),
                Ok(Err((error, _))) => Err(unavailable(&error)),
                Err(cancelled) => Err(unavailable(&cancelled)),
            }
        }
        .boxed()
    }
}
