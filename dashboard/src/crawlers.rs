//! What each AI crawler did in the last hour, and whether it heeded `robots.txt`.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use axum::Json;
use axum::extract::State;
use serde_json::{Value, json};
use whorl_rules::{Facts, Rules};
use whorl_schemas::Timestamp;
use whorl_scorer::internal::{AI_RULE, Bots};
use whorl_service::api::{ApiError, Parameters};

use crate::Dashboard;
use crate::filter::Filter;
use crate::scored::{IMPOSTOR, Scored, requests};

const ROBOTS_INTERVAL: Duration = Duration::from_secs(600);
const ROBOTS_RETRY: Duration = Duration::from_secs(10);
/// What RFC 9309 asks a crawler to read at least.
const MAX_ROBOTS_BYTES: usize = 500 << 10;

/// The last text that could be had, and what is wrong if the newest could not.
#[derive(Default)]
pub(crate) struct Robots(Mutex<(Option<Arc<str>>, Option<String>)>);

impl Robots {
    pub(crate) async fn follow(&self, source: String) {
        loop {
            let source = source.clone();
            let fetched = tokio::task::spawn_blocking(move || whorl_control::fetch(&source)).await;
            let fetched = fetched.unwrap_or_else(|error| Err(error.to_string()));
            let pause = if fetched.is_ok() { ROBOTS_INTERVAL } else { ROBOTS_RETRY };
            {
                let mut state = self.0.lock().unwrap_or_else(PoisonError::into_inner);
                match fetched {
                    Ok(text) => *state = (Some(text[..text.floor_char_boundary(MAX_ROBOTS_BYTES)].into()), None),
                    Err(cause) => state.1 = Some(cause),
                }
            }
            tokio::time::sleep(pause).await;
        }
    }
}

pub(crate) async fn crawlers(
    State(dashboard): State<Arc<Dashboard>>,
    query: Parameters,
) -> Result<Json<Value>, ApiError> {
    let filter = Filter::of(&query);
    let hour = dashboard.hour().await?;
    let (robots, trouble) = dashboard.robots.0.lock().unwrap_or_else(PoisonError::into_inner).clone();
    let has_robots = robots.is_some();
    let rows = move |dashboard: &Dashboard| {
        let named: Vec<_> =
            hour.samples().filter(|it| it.outcome.bot_name.is_some() && filter.fits(it, &hour)).collect();
        let file = dashboard.control.read(|ledger| ledger.current().policy.rules.clone()).unwrap_or_default();
        let rules =
            Rules::parse(file.as_bytes()).unwrap_or_default().with_lists(|list| dashboard.control.files.list(list));
        let row = |name: &str| {
            let own: Vec<_> = named.iter().copied().filter(|it| it.outcome.bot_name.as_deref() == Some(name)).collect();
            let robot =
                robots.as_ref().filter(|_| !own.is_empty()).map(|it| robotxt::Robots::parse(it.as_bytes(), name));
            let has_list = dashboard.control.read(|ledger| ledger.addresses.contains_key(name)).unwrap_or_default();
            row(name, &own, robot, has_list, &rules)
        };
        Bots::built_in().ai_crawlers().map(row).collect::<Vec<_>>()
    };
    Ok(Json(json!({"crawlers": dashboard.blocking(rows).await?, "has_robots": has_robots, "robots_trouble": trouble})))
}

fn row(name: &str, own: &[&Scored], robot: Option<robotxt::Robots>, has_list: bool, rules: &Rules) -> Value {
    let sum = |wanted: &dyn Fn(&Scored) -> bool| requests(own.iter().copied().filter(|it| wanted(it)));
    let is_forbidden =
        |it: &Scored| robot.as_ref().zip(it.event().path.as_deref()).is_some_and(|(it, path)| !it.is_allowed(path));
    let example = own.iter().find(|it| is_forbidden(it)).and_then(|it| it.event().path.as_deref());
    json!({
        "name": name,
        "requests": sum(&|_| true),
        "verified": sum(&|it| it.outcome.verified_bot),
        "impostors": sum(&|it| it.outcome.detections.contains(&IMPOSTOR)),
        "blocked": sum(&|it| it.outcome.is_blocked()),
        "forbidden": sum(&is_forbidden),
        "forbidden_path": example,
        "has_address_list": has_list,
        "refused_by": refusing_rule(name, own, rules),
    })
}

/// A rule that stops the crawler whatever the switch says: an edge's own that refused its newest request, or one of the
/// hub's `rules` that would.
fn refusing_rule(name: &str, own: &[&Scored], rules: &Rules) -> Option<String> {
    let newest = own.iter().find(|it| !it.outcome.detections.contains(&IMPOSTOR));
    let mut unseen =
        Facts { score: Some(1), bot_name: Some(name), claimed_category: Some("ai_crawler"), ..Facts::default() };
    unseen.request.ua = Some(name);
    unseen.request.path = Some("/");
    let mut last_match = None;
    rules.try_out(&newest.map_or(unseen, |it| it.facts(None)), Timestamp::now(), |rule| last_match = Some(rule));
    let of_hub = last_match.and_then(|rule| rules.summaries().nth(rule));
    let of_hub = of_hub
        .filter(|it| !it.log_only && matches!(it.action, "block" | "challenge" | "redirect" | "respond"))
        .map(|it| it.name);
    let of_edge = newest.filter(|it| it.outcome.action.is_refusal()).and_then(|it| it.outcome.rule.as_deref());
    let of_edge = of_edge.filter(|rule| *rule != AI_RULE && !rules.names().any(|name| name == *rule));
    of_hub.or(of_edge).map(Into::into)
}
