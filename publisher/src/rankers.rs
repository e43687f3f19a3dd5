//! The routes that rankers call. They need the admin's right, since a ranker's rows go to every edge.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::State;
use bytes::Bytes;
use whorl_aggregator::shards::Rankers;
use whorl_service::api::ApiError;

use crate::Publisher;

const MAX_HEARTBEAT_BYTES: usize = 1 << 20;
/// All rows of a single shard, with the most keys that a hub allows.
const MAX_ANSWER_BYTES: usize = 2 << 30;

pub(crate) async fn heartbeat(State(hub): State<Arc<Publisher>>, body: Body) -> Result<Vec<u8>, ApiError> {
    let rankers = rankers_of(&hub)?;
    rankers.heartbeat(&read(body, MAX_HEARTBEAT_BYTES).await?).map_err(|error| ApiError::parameter("body", error))
}

pub(crate) async fn answers(State(hub): State<Arc<Publisher>>, body: Body) -> Result<Vec<u8>, ApiError> {
    let rankers = rankers_of(&hub)?;
    rankers.poll(read(body, MAX_ANSWER_BYTES).await?).await.map_err(|error| ApiError::parameter("body", error))
}

fn rankers_of(hub: &Publisher) -> Result<&Rankers, ApiError> {
    let help = "this hub ranks by itself; start it as `whorl publish --rankers`";
    hub.rankers.as_deref().ok_or_else(|| ApiError::Conflict(help.into()))
}

async fn read(body: Body, limit: usize) -> Result<Bytes, ApiError> {
    let bytes = axum::body::to_bytes(body, limit).await;
    bytes.map_err(|_| ApiError::TooLarge(format!("the body broke off, or has over {limit} bytes")))
}
