//! Rules that are being edited: their mistakes, and what they would have hit. Nothing is stored.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use serde::Deserialize;
use serde_json::{Value, json};
use toml_edit::{Array, ArrayOfTables, DocumentMut, Item, Table, value};
use whorl_rules::Rules;
use whorl_schemas::{Sources, Timestamp};
use whorl_service::api::{ApiError, JsonBody};
use whorl_snapshot::Snapshot;

use crate::Dashboard;
use crate::scored::{self, Scored};

/// An incident's rule should not outlive the memory of why it is there.
const INCIDENT_SECONDS: u64 = 86_400;
const MAX_SECONDS: u64 = 366 * 86_400;

#[derive(Deserialize)]
pub(crate) struct Draft {
    rules: String,
    edit: Option<Edit>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Edit {
    /// A suggested rule, as a file of its own.
    Add(String),
    Remove(String),
    LogOnly(String, bool),
    /// From now; `None` for never.
    ExpireIn(String, Option<u64>),
}

pub(crate) async fn draft(
    State(dashboard): State<Arc<Dashboard>>,
    JsonBody(Draft { rules, edit }): JsonBody<Draft>,
) -> Result<Json<Value>, ApiError> {
    // An incident is no time to be without the editor because the signals are catching up.
    let last_hour = scored::all(&dashboard).await.ok().zip(dashboard.newest().ok());
    let check = move |dashboard: &Dashboard| {
        let text = match edit {
            Some(edit) => edit.apply(&rules).ok_or(ApiError::parameter("edit", "mend the rules' text first"))?,
            None => rules,
        };
        let (mistakes, rules) = match Rules::parse(text.as_bytes()) {
            Ok(rules) => {
                let rules = rules.with_lists(|list| dashboard.control.files.list(list));
                (Vec::new(), preview(&rules, last_hour.as_ref().map(|(all, it)| (&all[..], &it.snapshot))))
            }
            Err(mistakes) => {
                let mistake =
                    |(line, column, cause, help)| json!({"line": line, "column": column, "cause": cause, "help": help});
                (mistakes.places().map(mistake).collect(), Vec::new())
            }
        };
        Ok(Json(json!({"text": text, "mistakes": mistakes, "rules": rules})))
    };
    dashboard.blocking(check).await?
}

fn preview(rules: &Rules, last_hour: Option<(&[Scored], &Snapshot)>) -> Vec<Value> {
    let now = Timestamp::now();
    let mut sums = vec![(0.0, 0.0); rules.len()];
    for (it, snapshot) in last_hour.iter().flat_map(|(all, snapshot)| all.iter().map(move |it| (it, snapshot))) {
        let signals = it.event.ja4.real().and_then(|ja4| snapshot.get(&ja4));
        rules.try_out(&it.facts(signals.as_ref()), now, |rule| {
            sums[rule].0 += it.weight;
            sums[rule].1 += if it.looks_human() { it.weight } else { 0.0 };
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

impl Edit {
    /// Comments and layout stay as they were.
    fn apply(self, text: &str) -> Option<String> {
        let mut file: DocumentMut = text.parse().ok()?;
        let slot = file.entry("rule").or_insert(ArrayOfTables::new().into());
        if slot.as_array().is_some_and(Array::is_empty) {
            *slot = ArrayOfTables::new().into();
        }
        let was_inline = slot.is_array();
        let mut rules = std::mem::take(slot).into_array_of_tables().ok()?;
        let place = |rules: &ArrayOfTables, name: &str| {
            rules.iter().position(|it| it.get("name").and_then(Item::as_str) == Some(name))
        };
        match self {
            Self::Add(snippet) => {
                let given = snippet.parse::<DocumentMut>().ok()?.get("rule")?.get(0)?.as_table()?.clone();
                let wanted = given.get("name")?.as_str()?;
                let mut rule = Table::from_iter(given.iter().map(|(key, it)| (key, it.clone())));
                let mut names =
                    (1..).map(|number| if number == 1 { wanted.into() } else { format!("{wanted} ({number})") });
                rule["name"] = value(names.find(|name| place(&rules, name).is_none())?);
                expire_in(&mut rule, Some(INCIDENT_SECONDS));
                // Exceptions still hold, and no milder rule gets the request first.
                let mut all: Vec<_> = rules.into_iter().collect();
                let allows = |it: &Table| matches!(it.get("action").and_then(Item::as_str), Some("allow" | "skip"));
                all.insert(all.iter().rposition(allows).map_or(0, |last| last + 1), rule);
                rules = all.into_iter().collect();
            }
            Self::Remove(name) => _ = rules.remove(place(&rules, &name)?),
            Self::LogOnly(name, is_on) => {
                rules.get_mut(place(&rules, &name)?)?["log_only"] = if is_on { value(true) } else { Item::None };
            }
            Self::ExpireIn(name, seconds) => expire_in(rules.get_mut(place(&rules, &name)?)?, seconds),
        }
        *slot = if was_inline { value(rules.into_array()) } else { rules.into() };
        Some(file.to_string())
    }
}

fn expire_in(rule: &mut Table, seconds: Option<u64>) {
    let moment =
        |seconds: u64| Timestamp::from_millis((Timestamp::now().as_millis() / 1000 + seconds.min(MAX_SECONDS)) * 1000);
    rule["expires"] = seconds.map_or(Item::None, |seconds| value(moment(seconds).to_string()));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_suggested_rule_goes_after_the_exceptions_under_a_name_of_its_own() {
        let rule =
            |name: &str, action: &str| format!("[[rule]]\nname = '{name}'\nwhen = 'true'\naction = '{action}'\n");
        let inline = "rule = [{ name = 'a', when = 'true', action = 'log' }]";
        for (file, expected) in [
            (format!("[lists]\n# Ours\n{}{}", rule("a", "allow"), rule("b", "challenge")), &["a", "a (2)", "b"][..]),
            (rule("b", "challenge"), &["a", "b"]),
            (inline.into(), &["a (2)", "a"]),
            (String::new(), &["a"]),
        ] {
            let edited = Edit::Add(rule("a", "block")).apply(&file).unwrap();
            assert_eq!(Rules::parse(edited.as_bytes()).unwrap().names().collect::<Vec<_>>(), expected, "{edited}");
            assert_eq!(edited.contains("# Ours"), file.contains("# Ours"));
        }
    }
}
