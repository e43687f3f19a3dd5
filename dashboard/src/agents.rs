//! The agents behind stand-ins. A stand-in holds only a hash, so the text comes from the samples.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use foldhash::HashSet;
use whorl_aggregator_core::Weighted;
use whorl_schemas::Ja4;
use whorl_service::api::{ApiError, Parameters};

use crate::Dashboard;

/// The agent of each stand-in in `of` that has a sample in the last hour. It is `None` if the log had no agent.
pub(crate) async fn agents(
    State(dashboard): State<Arc<Dashboard>>,
    query: Parameters,
) -> Result<Json<BTreeMap<Ja4, Option<String>>>, ApiError> {
    let wanted = query.text("of").unwrap_or_default().split_terminator(',').map(Ja4::parse_or_stand_in);
    let mut wanted: HashSet<Ja4> =
        wanted.collect::<Result<_, _>>().map_err(|error| ApiError::parameter("of", error))?;
    let find = move |dashboard: &Dashboard| {
        let samples = dashboard.window.read().samples_where(|event| wanted.contains(&event.ja4));
        let firsts = samples.iter().filter(|(event, _)| wanted.remove(&event.ja4));
        Json(firsts.map(|(event, _)| (event.ja4, event.ua.as_deref().map(Into::into))).collect())
    };
    dashboard.blocking(find).await
}

/// The agent that all of a stand-in's samples share.
pub(crate) fn agent_in(samples: &[Weighted]) -> Option<&str> {
    samples.first()?.0.ua.as_deref()
}
