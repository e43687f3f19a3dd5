//! What every view shows at its top, and the overview's figures.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use serde_json::{Value, json};
use whorl_protect::{CertificatesView, EdgeView};
use whorl_schemas::Timestamp;
use whorl_schemas::span::Clock;

use crate::Dashboard;

const MAX_WARNINGS: usize = 10;

/// Ages are worked out here, since a browser's clock may be off.
pub(crate) async fn status(State(dashboard): State<Arc<Dashboard>>) -> Json<Value> {
    let protection = dashboard.control.protection();
    let warnings = warnings(&dashboard, protection.edges);
    let certificate = worst_certificate(&protection.certificates);
    let control = dashboard.control.read(|ledger| {
        let current = ledger.current();
        let edges = dashboard.control.edges();
        json!({"version": current.version, "observe_only": current.policy.observe_only, "protect": current.policy.protect,
            "edges": edges, "warnings": warnings, "certificate": certificate})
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
        "agents": snapshot.agent_count(),
        "skipped": skipped.collect::<Vec<_>>(),
        "shed": newest.activity.shed(),
        "edges": edges.collect::<Vec<_>>(),
        "anonymized": newest.is_anonymized,
        "has_clickhouse": dashboard.history.has_clickhouse(),
        "totals_trouble": dashboard.history.totals.trouble(),
        "history_trouble": dashboard.history.trouble(),
    }}))
}

fn worst_certificate(certificates: &CertificatesView) -> Option<Value> {
    let mut all = certificates.needing_operator();
    let worst = all.next()?;
    Some(
        json!({"text": worst.to_string(), "usable": worst.certificate.state.is_usable(), "has_more": all.next().is_some()}),
    )
}

/// Each once, with the edges that have it. The hub's own have none.
fn warnings(dashboard: &Dashboard, edges: Vec<EdgeView>) -> Vec<Value> {
    let of_hub = dashboard.control.files.troubles().into_iter();
    let mut all: BTreeMap<_, _> =
        of_hub.map(|trouble| (format!("not taken into use: {trouble}"), Vec::new())).collect();
    for edge in edges {
        edge.warnings.into_iter().for_each(|warning| all.entry(warning).or_default().push(edge.name.clone()));
    }
    all.into_iter().take(MAX_WARNINGS).map(|(text, edges)| json!({"text": text, "edges": edges})).collect()
}
