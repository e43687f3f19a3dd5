use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use serde_json::{Value, json};

use crate::Publisher;
use whorl_service::api::ApiError;

pub(crate) async fn status(State(hub): State<Arc<Publisher>>) -> Result<Json<Value>, ApiError> {
    let newest = hub.newest()?;
    let snapshot = &newest.snapshot;
    Ok(Json(json!({
        "generation": snapshot.generation(),
        "age_seconds": snapshot.age().as_secs_f64(),
        "window_end": snapshot.window_end(),
        "fingerprints": snapshot.len(),
        "simulated": snapshot.is_simulated(),
        "skipped": newest.activity.skipped(),
        "shed": newest.activity.shed(),
        "edges": newest.activity.edges(),
    })))
}
