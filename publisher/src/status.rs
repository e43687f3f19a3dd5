use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use serde_json::{Value, json};

use crate::{Publisher, Refusal};

pub(crate) async fn status(State(hub): State<Arc<Publisher>>) -> Result<Json<Value>, Refusal> {
    let newest = hub.newest()?;
    let snapshot = &newest.snapshot;
    Ok(Json(json!({
        "generation": snapshot.generation(),
        "age_seconds": snapshot.age().as_secs_f64(),
        "window_end": snapshot.window_end(),
        "fingerprints": snapshot.len(),
        "simulated": snapshot.is_simulated(),
        "skipped": newest.activity.skipped(),
        "edges": newest.activity.edges(),
    })))
}

pub(crate) async fn index(State(hub): State<Arc<Publisher>>) -> Result<String, Refusal> {
    let newest = hub.newest()?;
    let snapshot = &newest.snapshot;
    let label = if snapshot.is_simulated() { " This includes SIMULATED traffic." } else { "" };
    let busiest: String = snapshot.ranked(0..20).map(|row| format!("{}  {:>12}\n", row.ja4, row.reqs_1h)).collect();
    Ok(format!(
        "Whorl saw {} fingerprints in the hour to {}.{label}\n\n{:36}  {:>12}\n{busiest}
POST /v1/events\nGET  /v1/signals?limit=100\nGET  /v1/signals/JA4\nGET  /v1/snapshots/latest\nGET  /v1/status\n",
        snapshot.len(),
        snapshot.window_end(),
        "busiest",
        "requests",
    ))
}
