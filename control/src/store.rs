//! Where the records are kept.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io, thread};

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::KafkaError;
use rdkafka::producer::{FutureProducer, FutureRecord};
use rdkafka::{Message, Offset, TopicPartitionList};
use tokio::sync::watch::Sender;
use whorl_atomic_file::write_atomically;
use whorl_service::kafka::{self, Context, REQUEST_TIMEOUT, RETRY_PAUSE, RULES, Settings};

use crate::ledger::{Ledger, Unreadable};

pub enum Store {
    /// A file for each record, numbered from 0.
    Folder(PathBuf),
    Kafka(Settings, FutureProducer<Context>),
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{}: {cause}", path.display())]
    Disk { path: PathBuf, cause: io::Error },
    #[error("the rules' history cannot be used: {place}: {cause}")]
    Record { place: String, cause: Unreadable },
    #[error(transparent)]
    Setting(#[from] kafka::Error),
    #[error("Kafka did not confirm the change, which may or may not have been made: {0}")]
    Kafka(#[from] KafkaError),
}

impl Store {
    pub fn in_kafka(settings: Settings) -> Result<Self, Error> {
        let producer = producer(&settings)?;
        Ok(Self::Kafka(settings, producer))
    }

    pub(crate) fn load(&self) -> Result<Ledger, Error> {
        let mut ledger = Ledger::new();
        let Self::Folder(folder) = self else { return Ok(ledger) };
        let paths = fs::create_dir_all(folder).and_then(|()| record_files(folder));
        for (position, path) in (0..).zip(paths.map_err(|cause| Error::Disk { path: folder.clone(), cause })?) {
            let place = path.display().to_string();
            match fs::read(&path).map(|json| ledger.apply(&json, position)) {
                Ok(Ok(())) => {}
                Ok(Err(cause @ Unreadable::Newer(_))) => return Err(Error::Record { place, cause }),
                Ok(Err(cause)) => ledger.lost.push(format!("{place}: {cause}")),
                Err(cause) if cause.kind() == io::ErrorKind::NotFound => {
                    ledger.lost.push(format!("{place} is missing"))
                }
                Err(cause) => return Err(Error::Disk { path, cause }),
            }
        }
        ledger.is_whole = true;
        Ok(ledger)
    }

    /// Returns the record's position.
    pub(crate) async fn append(&self, json: Vec<u8>, ledger: &Sender<Ledger>) -> Result<u64, Error> {
        match self {
            // With no await, a client that hangs up cannot leave a record on disk that the ledger lacks.
            Self::Folder(folder) => tokio::task::block_in_place(|| {
                let position = ledger.borrow().position;
                let path = folder.join(file_name(position));
                write_atomically(&path, &json).map_err(|cause| Error::Disk { path, cause })?;
                ledger.send_modify(|ledger| ledger.apply(&json, position).expect("it was written just now"));
                Ok(position)
            }),
            Self::Kafka(_, producer) => {
                let record = FutureRecord::<(), _>::to(RULES).partition(0).payload(&json);
                Ok(producer.send(record, REQUEST_TIMEOUT).await.map_err(|(error, _)| error)?.offset as u64)
            }
        }
    }

    pub(crate) fn follow(&self, ledger: &Sender<Ledger>) -> Error {
        loop {
            match self {
                Self::Folder(_) => thread::park(),
                Self::Kafka(settings, _) => match read_topic(settings, ledger) {
                    Err(Error::Kafka(error)) => tracing::debug!("{RULES}: {error}"),
                    Err(error) => return error,
                },
            }
            thread::sleep(RETRY_PAUSE);
        }
    }
}

pub(crate) fn file_name(position: u64) -> String {
    format!("{position:08}.json")
}

/// Where each record up to the last should be.
pub(crate) fn record_files(folder: &Path) -> io::Result<impl Iterator<Item = PathBuf>> {
    let names = fs::read_dir(folder)?.collect::<io::Result<Vec<_>>>()?;
    let positions = names.iter().filter_map(|it| it.file_name().to_str()?.strip_suffix(".json")?.parse::<u64>().ok());
    let count = positions.max().map_or(0, |last| last + 1);
    Ok((0..count).map(|position| folder.join(file_name(position))))
}

pub(crate) fn producer(settings: &Settings) -> Result<FutureProducer<Context>, Error> {
    let mut config = settings.config(&[("message.timeout.ms", "5000"), ("linger.ms", "0")]);
    Ok(config.set("acks", "all").create_with_context(Context::default()).map_err(kafka::Error::setting)?)
}

/// For a topic of one partition that keeps all its records. Also returns the offset at which it now ends.
pub(crate) fn consumer_from_start(settings: &Settings, topic: &str) -> Result<(BaseConsumer<Context>, i64), Error> {
    let mut config = settings.config(&[("fetch.wait.max.ms", "200")]);
    config.set("group.id", "whorl-read").set("enable.auto.commit", "false").set("auto.offset.reset", "earliest");
    let consumer: BaseConsumer<_> = config.create_with_context(Context::default()).map_err(kafka::Error::setting)?;
    let (start, end) = consumer.fetch_watermarks(topic, 0, REQUEST_TIMEOUT)?;
    let mut partitions = TopicPartitionList::new();
    partitions.add_partition_offset(topic, 0, Offset::Beginning)?;
    consumer.assign(&partitions)?;
    if start > 0 {
        let cause = format!("{topic} has lost its first records; it needs retention.ms=-1");
        return Err(kafka::Error::Setting(cause).into());
    }
    Ok((consumer, end))
}

fn read_topic(settings: &Settings, ledger: &Sender<Ledger>) -> Result<std::convert::Infallible, Error> {
    let (consumer, end) = consumer_from_start(settings, RULES)?;
    loop {
        let is_whole = ledger.borrow().position >= end as u64;
        ledger.send_if_modified(|ledger| std::mem::replace(&mut ledger.is_whole, is_whole) != is_whole);
        let Some(Ok(message)) = consumer.poll(Duration::from_secs(1)) else { continue };
        let mut applied = Ok(());
        ledger.send_modify(|it| applied = it.apply(message.payload().unwrap_or_default(), message.offset() as u64));
        match applied {
            Err(cause @ Unreadable::Newer(_)) => return Err(Error::Record { place: RULES.into(), cause }),
            // Anyone who may write to the topic could otherwise stop every hub for good.
            Err(cause) => tracing::warn!("{RULES}: skipped a record: {cause}"),
            Ok(()) => {}
        }
    }
}
