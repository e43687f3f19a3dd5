//! What was made of the last hour's requests: scores, actions, and how shadow models differed.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use serde::Serialize;
use serde_json::{Value, json};
use whorl_service::api::{ApiError, Parameters};

use crate::Dashboard;
use crate::filter::Filter;
use crate::scored::{HUMAN_SCORE, Scored, requests};

const BANDS: [(usize, usize); 11] =
    [(1, 1), (2, 9), (10, 19), (20, 29), (30, 39), (40, 49), (50, 59), (60, 69), (70, 79), (80, 89), (90, 99)];
const ROWS: usize = 100;
const EXAMPLES: usize = 10;

#[derive(Default, Serialize)]
struct Shadow {
    name: String,
    scored: f64,
    stricter: f64,
    milder: f64,
    examples: Vec<Value>,
}

/// `offset` is into the corrections.
pub(crate) async fn verdicts(
    State(dashboard): State<Arc<Dashboard>>,
    query: Parameters,
) -> Result<Json<Value>, ApiError> {
    let offset = query.number("offset", 0, 0..=usize::MAX)?;
    let filter = Filter::of(&query);
    let hour = dashboard.hour().await?;
    let add_up = move |dashboard: &Dashboard| {
        let all = filter.samples(&hour);
        let sum = |wanted: fn(&Scored) -> bool| requests(all.iter().copied().filter(|it| wanted(it)));
        let mut by_score = [0.0; 256];
        all.iter().for_each(|it| by_score[usize::from(it.outcome.score.unwrap_or(0))] += it.weight());
        let band = |(from, to)| json!({"from": from, "to": to, "requests": by_score[from..=to].iter().sum::<f64>()});
        let corrections = dashboard.control.read(|ledger| {
            (ledger.corrections.len(), ledger.corrections.values().skip(offset).take(ROWS).cloned().collect::<Vec<_>>())
        });
        let (correction_total, corrections) = corrections.unwrap_or_default();
        Json(json!({
            "requests": sum(|_| true),
            "from_edges": sum(|it| it.outcome.is_from_edge),
            "solved_challenge": sum(|it| it.outcome.solved_challenge),
            "scores": BANDS.map(band),
            "actions": actions(&all),
            "shadows": shadows(&all),
            "correction_total": correction_total,
            "corrections": corrections,
        }))
    };
    dashboard.blocking(add_up).await
}

fn actions(all: &[&Scored]) -> Vec<Value> {
    let mut sums = BTreeMap::<_, (f64, f64)>::new();
    for (it, rule) in all.iter().filter_map(|it| Some((it, it.outcome.rule.as_ref()?))) {
        let action = it.outcome.reply.as_deref().unwrap_or(it.outcome.withheld.unwrap_or(it.outcome.action).name());
        let sum = sums.entry((rule, action, it.outcome.withheld.is_some())).or_default();
        *sum = (sum.0 + it.weight(), sum.1 + if it.looks_human() { it.weight() } else { 0.0 });
    }
    let mut sums: Vec<_> = sums.into_iter().collect();
    sums.sort_by(|(_, a), (_, b)| b.0.total_cmp(&a.0));
    let row = |((rule, action, withheld), (requests, human))| json!({"rule": rule, "action": action, "withheld": withheld, "requests": requests, "human": human});
    sums.into_iter().take(ROWS).map(row).collect()
}

fn shadows(all: &[&Scored]) -> Vec<Shadow> {
    let mut shadows = BTreeMap::<&str, Shadow>::new();
    for it in all {
        for (name, score) in &it.outcome.shadows {
            let shadow = shadows.entry(name).or_insert_with(|| Shadow { name: name.clone(), ..Shadow::default() });
            shadow.scored += it.weight();
            if (*score >= HUMAN_SCORE) != it.looks_human() {
                *(if it.looks_human() { &mut shadow.stricter } else { &mut shadow.milder }) += it.weight();
                if shadow.examples.len() < EXAMPLES {
                    let event = it.event();
                    let example = json!({
                        "ja4": event.ja4, "ip": event.ip, "path": event.path, "live": it.outcome.score, "shadow": score,
                    });
                    shadow.examples.push(example);
                }
            }
        }
    }
    shadows.into_values().take(ROWS).collect()
}
