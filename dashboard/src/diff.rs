//! How the rules' file differs between two versions.

use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::extract::State;
use serde::Serialize;
use similar::TextDiff;
use whorl_service::api::{ApiError, Parameters};

use crate::Dashboard;

const CONTEXT_LINES: usize = 4;
/// After this, the diff is right but not the shortest.
const PATIENCE: Duration = Duration::from_millis(100);

/// The parts that differ, each as lines that start with `+`, `-` or a space.
#[derive(Serialize)]
pub(crate) struct Diff(Vec<Vec<String>>);

pub(crate) async fn diff(State(dashboard): State<Arc<Dashboard>>, query: Parameters) -> Result<Json<Diff>, ApiError> {
    let [old, new] = dashboard.control.read(|ledger| {
        let newest = ledger.current().version;
        let to = query.number("to", newest, 0..=newest)?;
        let from = query.number("from", to.saturating_sub(1), 0..=newest)?;
        Ok::<_, ApiError>([from, to].map(|version| ledger.versions[version as usize].policy.rules.clone()))
    })??;
    let compare = move |_: &Dashboard| {
        let [old, new] = [&old, &new].map(|text| text.lines().collect::<Vec<_>>());
        let diff = TextDiff::configure().timeout(PATIENCE).diff_slices(&old, &new);
        let part = |operations: &Vec<_>| {
            let changes = operations.iter().flat_map(|operation| diff.iter_changes(operation));
            changes.map(|change| format!("{} {}", change.tag(), change.value())).collect()
        };
        Json(Diff(diff.grouped_ops(CONTEXT_LINES).iter().map(part).collect()))
    };
    dashboard.blocking(compare).await
}
