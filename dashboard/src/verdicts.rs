//! What was made of the last hour's requests: scores, actions, and how shadow models differed.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use serde::Serialize;
use serde_json::{Value, json};
use whorl_service::api::ApiError;

use crate::Dashboard;
use crate::scored::{self, Scored, requests};

const BANDS: [(u8, u8); 11] =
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

pub(crate) async fn verdicts(State(dashboard): State<Arc<Dashboard>>) -> Result<Json<Value>, ApiError> {
    let all = scored::all(&dashboard).await?;
    let band = |(from, to)| {
        let inside = all.iter().filter(|it| it.outcome.score.is_some_and(|score| (from..=to).contains(&score)));
        json!({"from": from, "to": to, "requests": requests(inside)})
    };
    let corrections =
        dashboard.control.read(|ledger| ledger.corrections.values().take(ROWS).cloned().collect::<Vec<_>>());
    Ok(Json(json!({
        "requests": requests(&*all),
        "from_edges": requests(all.iter().filter(|it| it.is_from_edge)),
        "solved_challenge": requests(all.iter().filter(|it| it.outcome.solved_challenge)),
        "scores": BANDS.map(band),
        "actions": actions(&all),
        "shadows": shadows(&all),
        "corrections": corrections.unwrap_or_default(),
    })))
}

fn actions(all: &[Scored]) -> Vec<Value> {
    let mut sums = BTreeMap::<_, (f64, f64)>::new();
    for (it, rule) in all.iter().filter_map(|it| Some((it, it.outcome.rule.as_ref()?))) {
        let action = it.outcome.withheld.unwrap_or(it.outcome.action).name();
        let sum = sums.entry((rule, action, it.outcome.withheld.is_some())).or_default();
        *sum = (sum.0 + it.weight, sum.1 + if it.looks_human() { it.weight } else { 0.0 });
    }
    let mut sums: Vec<_> = sums.into_iter().collect();
    sums.sort_by(|(_, a), (_, b)| b.0.total_cmp(&a.0));
    let row = |((rule, action, withheld), (requests, human))| json!({"rule": rule, "action": action, "withheld": withheld, "requests": requests, "human": human});
    sums.into_iter().take(ROWS).map(row).collect()
}

fn shadows(all: &[Scored]) -> Vec<Shadow> {
    let mut shadows = BTreeMap::<&str, Shadow>::new();
    for it in all.iter().rev() {
        for (name, score) in &it.outcome.shadows {
            let shadow = shadows.entry(name).or_insert_with(|| Shadow { name: name.clone(), ..Shadow::default() });
            shadow.scored += it.weight;
            if (*score >= 30) != it.looks_human() {
                *(if it.looks_human() { &mut shadow.stricter } else { &mut shadow.milder }) += it.weight;
                if shadow.examples.len() < EXAMPLES {
                    let event = &it.event;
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
