//! The way of running that scales out: combiners and a ranker with Kafka between them.

mod combine;
mod feed;
mod follower;
mod freshness;
mod key;
mod leftovers;
mod watchdog;
mod work;

use std::ops::Deref;
use std::thread;

use rdkafka::error::KafkaError;
use tokio_util::sync::CancellationToken;
use whorl_schemas::wire::WireError;
use whorl_service::health::Health;
use whorl_service::kafka::{self, RETRY_PAUSE};

pub use self::combine::{CombineConfig, combine};
pub use self::feed::rank;
pub(crate) use self::feed::{KafkaFeed, Reading};
pub(crate) use self::freshness::Freshness;
pub(crate) use self::key::read as read_deployment;
use crate::{KeyError, ranker};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Only after this kind, and `Shards`, is it worth starting again.
    #[error("{0}")]
    Kafka(#[from] KafkaError),
    #[error(transparent)]
    Setting(#[from] kafka::Error),
    #[error(
        "{0}\n  help: to change the key, stop the services and delete the topics whorl.key, whorl.slices and any whorl.shards"
    )]
    Key(#[from] KeyError),
    #[error("a message cannot be read, and is left for a combiner that can: {0}")]
    Newer(WireError),
    #[error(
        "combiners write slices to {0} partitions of whorl.shards, which this hub cannot read; check its rights in Kafka"
    )]
    Shards(u32),
    #[error(transparent)]
    Ranker(#[from] ranker::Error),
}

/// Runs `attempt` until it ends without a fault of Kafka's. `None` if `stop` came first.
fn retry<T>(
    part: &'static str,
    health: &Health,
    stop: &CancellationToken,
    mut attempt: impl FnMut() -> Result<T, Error>,
) -> Result<Option<T>, Error> {
    while !stop.is_cancelled() {
        match attempt() {
            Err(error @ (Error::Kafka(_) | Error::Shards(_))) => {
                tracing::warn!("the {part} starts again: {error}");
                health.set_unready(part, error);
                thread::sleep(RETRY_PAUSE);
            }
            outcome => return outcome.map(Some),
        }
    }
    Ok(None)
}

/// A client that is dropped on a thread of its own, since that can hang while a broker is away.
struct Detached<T: Send + 'static>(Option<T>);

impl<T: Send + 'static> Detached<T> {
    fn new(created: Result<T, KafkaError>) -> Result<Self, Error> {
        Ok(Self(Some(created.map_err(kafka::Error::setting)?)))
    }
}

impl<T: Send + 'static> Deref for Detached<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0.as_ref().expect("it is only taken when dropped")
    }
}

impl<T: Send + 'static> Drop for Detached<T> {
    fn drop(&mut self) {
        let client = self.0.take();
        thread::spawn(move || drop(client));
    }
}
