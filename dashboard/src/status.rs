//! What every view shows at its top, and the overview's figures.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use serde_json::{Value, json};
use whorl_schemas::Timestamp;
use whorl_schemas::span::Clock;

use crate::Dashboard;

/// Ages are worked out here, since a browser's clock may be off.
pub(crate) async fn status(State(dashboard): State<Arc<Dashboard>>) -> Json<Value> {
    let control = dashboard.control.read(|ledger| {
        let current = ledger.current();
        let edges = dashboard.control.edges();
        json!({"version": current.version, "observe_only": current.policy.observe_only, "edges": edges})
    });
    let Ok(newest) = dashboard.newest() else { return Json(json!({"control": control.ok(), "hub": null})) };
    let snapshot = &newest.snapshot;
    let now = dashboard.clock.now();
    let edges = newest.activity.edges().iter().map(|(name, edge)| {
        json!({
            "name": name,
            "heard_seconds_ago": Timestamp::now().since(edge.last_heard).as_secs(),
            "newest_event_seconds_ago": now.since(edge.newest_event).as_secs(),
        })
    });
    let skipped = newest.activity.skipped();
    let skipped =
        skipped.iter().map(|(it, count)| json!({"reason": it.name(), "meaning": it.meaning(), "count": count}));
    Json(json!({"control": control.ok(), "hub": {
        "age_seconds": snapshot.age().as_secs_f64(),
        "window_end": snapshot.window_end(),
        "pinned": dashboard.clock != Clock::Wall,
        "simulated": snapshot.is_simulated(),
        "fingerprints": snapshot.len(),
        "skipped": skipped.collect::<Vec<_>>(),
        "shed": newest.activity.shed(),
        "edges": edges.collect::<Vec<_>>(),
        "has_history": dashboard.history.is_kept(),
        "history_trouble": dashboard.history.trouble(),
    }}))
}
