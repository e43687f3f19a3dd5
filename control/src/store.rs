//! Where the records are kept.

use std::path::PathBuf;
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
        let mut config = settings.config(&[("message.timeout.ms", "5000"), ("linger.ms", "0")]);
        let producer = config.set("acks", "all").create_with_context(Context::default());
        Ok(Self::Kafka(settings, producer.map_err(kafka::Error::setting)?))
    }

    pub(crate) fn load(&self) -> Result<Ledger, Error> {
        let mut ledger = Ledger::new();
        let Self::Folder(folder) = self else { return Ok(ledger) };
        let names = fs::create_dir_all(folder).and_then(|()| fs::read_dir(folder)?.collect::<io::Result<Vec<_>>>());
        let names = names.map_err(|cause| Error::Disk { path: folder.clone(), cause })?;
        let positions =
            names.iter().filter_map(|it| it.file_name().to_str()?.strip_suffix(".json")?.parse::<u64>().ok());
        for position in 0..positions.max().map_or(0, |last| last + 1) {
            let path = folder.join(file_name(position));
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

fn file_name(position: u64) -> String {
    format!("{position:08}.json")
}

fn read_topic(settings: &Settings, ledger: &Sender<Ledger>) -> Result<std::convert::Infallible, Error> {
    let mut config = settings.config(&[("fetch.wait.max.ms", "200")]);
    config.set("group.id", "whorl-read").set("enable.auto.commit", "false").set("auto.offset.reset", "earliest");
    let consumer: BaseConsumer<_> = config.create_with_context(Context::default()).map_err(kafka::Error::setting)?;
    let (start, end) = consumer.fetch_watermarks(RULES, 0, REQUEST_TIMEOUT)?;
    let mut partitions = TopicPartitionList::new();
    partitions.add_partition_offset(RULES, 0, Offset::Beginning)?;
    consumer.assign(&partitions)?;
    if start > 0 {
        let cause = format!("{RULES} has lost its first records; it needs retention.ms=-1");
        return Err(kafka::Error::Setting(cause).into());
    }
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
