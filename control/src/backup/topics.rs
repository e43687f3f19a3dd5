//! What a backup takes from Kafka, and how it gets back there.

use std::time::{Duration, Instant};

use rdkafka::Message;
use rdkafka::producer::FutureRecord;
use whorl_service::kafka::{KEY, REQUEST_TIMEOUT, RULES, Settings};

use super::Error;
use crate::store::{consumer_from_start, producer};

/// How long a broker may send nothing.
const PATIENCE: Duration = Duration::from_secs(30);

/// The log, and the record of the hash key.
pub(super) type RecordsAndKey = (Option<Vec<Vec<u8>>>, Option<Vec<u8>>);

pub(super) fn read(kafka: &Settings) -> Result<RecordsAndKey, Error> {
    Ok((Some(messages_in(kafka, RULES)?), messages_in(kafka, KEY)?.into_iter().next()))
}

/// The topic of the rules must be empty, or hold the first of `records`, as after a restore that broke off.
pub(super) fn write(
    kafka: &Settings,
    records: &[Vec<u8>],
    closing: &[Vec<u8>],
    hash_key: Option<&[u8]>,
) -> Result<(), Error> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.map_err(|error| Error::Refused(error.to_string()))?;
    runtime.block_on(kafka.ensure_topics(&[RULES, KEY])).map_err(crate::Error::from)?;
    let present = messages_in(kafka, RULES)?;
    if !records.starts_with(&present) {
        return Err(Error::Refused(format!(
            "the topic {RULES} already has another history\n  help: stop Whorl's services, and delete that topic"
        )));
    }
    let producer = producer(kafka)?;
    let append = |topic, payload: &[u8]| {
        let record = FutureRecord::<(), _>::to(topic).partition(0).payload(payload);
        let delivery = runtime.block_on(producer.send(record, REQUEST_TIMEOUT));
        delivery.map(|it| it.offset).map_err(|(error, _)| unusable(kafka, topic, error))
    };
    // The first key holds, and events may have been counted with it already.
    match (hash_key, messages_in(kafka, KEY)?.first()) {
        (Some(key), None) => _ = append(KEY, key)?,
        (Some(key), Some(present)) if key != present => tracing::warn!("{KEY} keeps the hash key that it has"),
        _ => {}
    }
    for (position, record) in (0..).zip(records.iter().chain(closing)).skip(present.len()) {
        if append(RULES, record)? != position {
            return Err(Error::Refused(format!(
                "something else wrote to {RULES} meanwhile\n  help: stop Whorl's services, delete that topic, and try again"
            )));
        }
    }
    Ok(())
}

fn messages_in(kafka: &Settings, topic: &str) -> Result<Vec<Vec<u8>>, Error> {
    let (consumer, end) = consumer_from_start(kafka, topic).map_err(|error| match error {
        crate::Error::Kafka(error) => unusable(kafka, topic, error),
        error => error.into(),
    })?;
    let mut messages = Vec::new();
    let mut next = 0;
    let mut heard = Instant::now();
    while next < end {
        if let Some(Ok(message)) = consumer.poll(Duration::from_secs(1)) {
            messages.push(message.payload().unwrap_or_default().to_vec());
            next = message.offset() + 1;
            heard = Instant::now();
        } else if heard.elapsed() > PATIENCE {
            return Err(unusable(kafka, topic, format!("record {next} of {end} did not come")));
        }
    }
    Ok(messages)
}

fn unusable(kafka: &Settings, topic: &str, cause: impl std::fmt::Display) -> Error {
    Error::Refused(format!("the topic {topic} at {} cannot be used: {cause}", kafka.brokers))
}
