//! Rules that are being edited: their mistakes, and what they would have hit. Nothing is stored.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use serde::Deserialize;
use serde_json::{Value, json};
use whorl_rules::Rules;
use whorl_schemas::{Sources, Timestamp};
use whorl_service::api::{ApiError, JsonBody};
use whorl_snapshot::Snapshot;

use crate::Dashboard;
use crate::edit::Edit;
use crate::hour::Hour;

#[derive(Deserialize)]
pub(crate) struct Draft {
    rules: String,
    edit: Option<Edit>,
}

pub(crate) async fn draft(
    State(dashboard): State<Arc<Dashboard>>,
    JsonBody(Draft { rules, edit }): JsonBody<Draft>,
) -> Result<Json<Value>, ApiError> {
    // An incident is no time to be without the editor because the signals are catching up.
    let last_hour = dashboard.hour().await.ok().zip(dashboard.newest().ok());
    let check = move |dashboard: &Dashboard| {
        let text = match edit {
            Some(edit) => edit.apply(&rules).map_err(|cause| ApiError::parameter("edit", cause))?,
            None => rules,
        };
        let saved = dashboard.control.read(|ledger| ledger.current().policy.rules.clone()).unwrap_or_default();
        let saved = Rules::parse(saved.as_bytes()).unwrap_or_default();
        let mut added = Vec::new();
        let mut removed = Vec::new();
        let (mistakes, rules) = match Rules::parse(text.as_bytes()) {
            Ok(rules) => {
                added = names_only_in(&rules, &saved);
                removed = names_only_in(&saved, &rules);
                let rules = rules.with_lists(|list| dashboard.control.files.list(list));
                (Vec::new(), preview(&rules, last_hour.as_ref().map(|(hour, it)| (&**hour, &it.snapshot))))
            }
            Err(mistakes) => {
                let mistake =
                    |(line, column, cause, help)| json!({"line": line, "column": column, "cause": cause, "help": help});
                (mistakes.places().map(mistake).collect(), Vec::new())
            }
        };
        Ok(Json(json!({"text": text, "mistakes": mistakes, "rules": rules, "added": added, "removed": removed})))
    };
    dashboard.blocking(check).await?
}

fn names_only_in(rules: &Rules, others: &Rules) -> Vec<String> {
    rules.names().filter(|name| !others.names().any(|other| other == *name)).map(Into::into).collect()
}

fn preview(rules: &Rules, last_hour: Option<(&Hour, &Snapshot)>) -> Vec<Value> {
    let now = Timestamp::now();
    let mut sums = vec![(0.0, 0.0); rules.len()];
    let samples = last_hour.iter().flat_map(|(hour, snapshot)| hour.samples().map(move |it| (it, snapshot)));
    for (it, snapshot) in samples.take_while(|_| !rules.is_empty()) {
        let signals = it.event().ja4.real().and_then(|ja4| snapshot.get(&ja4));
        rules.try_out(&it.facts(signals.as_ref()), now, |rule| {
            sums[rule].0 += it.weight();
            sums[rule].1 += if it.looks_human() { it.weight() } else { 0.0 };
        });
    }
    let lacks_list: Vec<_> = rules.passed_over(Sources::NONE).map(|(name, _)| name).collect();
    let row = |(rule, (requests, human)): (whorl_rules::Summary<'_>, (f64, f64))| {
        let is_known = last_hour.is_some() && rule.reads_only_events && !lacks_list.contains(&rule.name);
        json!({
            "name": rule.name,
            "action": rule.action,
            "log_only": rule.log_only,
            "expires_in_seconds": rule.expires.map(|expires| expires.since(now).as_secs()),
            "hit": is_known.then(|| json!({"requests": requests, "human": human})),
        })
    };
    rules.summaries().zip(sums).map(row).collect()
}
