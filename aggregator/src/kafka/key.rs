//! The deployment's hash key. The first record in its topic holds, however many processes start at once.

use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use whorl_schemas::Timestamp;
use whorl_service::kafka::{KEY, REQUEST_TIMEOUT, Settings};

use super::follower::{Extent, Follower};
use super::{Detached, Error};
use crate::deployment::Deployment;

pub(crate) fn read(settings: &Settings) -> Result<Option<Deployment>, Error> {
    let extent = Extent::of(settings, KEY, Timestamp::default())?;
    let mut first = None;
    Follower::new(settings, extent, false)?.read_to_end(REQUEST_TIMEOUT, |record| {
        first.get_or_insert(record);
    })?;
    Ok(first.as_deref().map(Deployment::decode).transpose()?)
}

pub(super) fn read_or_propose(settings: &Settings, given: Option<&str>) -> Result<Deployment, Error> {
    if let Some(deployment) = read(settings)? {
        return Ok(deployment);
    }
    let producer: Detached<BaseProducer> = Detached::new(settings.config(&[]).set("acks", "all").create())?;
    let proposal = Deployment::new(given).encode();
    producer.send(BaseRecord::<(), _>::to(KEY).partition(0).payload(&proposal)).map_err(|(error, _)| error)?;
    producer.flush(REQUEST_TIMEOUT)?;
    read(settings)?.ok_or(KafkaError::MessageProduction(RDKafkaErrorCode::Fail).into())
}
