//! Tells a webhook when something starts, once.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use whorl_aggregator::core::is_acted_on;
use whorl_protect::RaidView;
use whorl_publisher::ApiError;
use whorl_schemas::span::Minute;
use whorl_schemas::{Action, Timestamp};
use whorl_scorer::internal::PROTECTION_RULE;
use whorl_service::metrics;
use whorl_snapshot::internal::write_atomically;

use crate::Dashboard;
use crate::rise::Split;
use crate::samples::in_window;
use crate::scored::Outcome;

const RECENT_MINUTES: u32 = 2;
const MIN_MINUTES_BEFORE: f64 = 5.0;
/// For each kind: the growth, and the least that it must add in a minute.
const SURGE: (f64, f64) = (3.0, 300.0);
const BLOCKS: (f64, f64) = (5.0, 50.0);
/// A new fingerprint's share of the recent requests, and their least number.
const HEAVY: (f64, u64) = (0.1, 500);
/// An alert is sent again only after its cause has been gone for this long.
const QUIET: Duration = Duration::from_secs(1800);

pub struct Webhook {
    /// Its path is usually a secret, and is never logged.
    pub url: String,
    /// Where people reach the dashboard, without a slash at the end.
    pub dashboard: String,
    /// Remembers what was sent across a restart.
    pub file: PathBuf,
    pub interval: Duration,
}

struct Alert {
    key: String,
    text: String,
    view: String,
}

impl Webhook {
    pub(crate) async fn watch(self, dashboard: Arc<Dashboard>) {
        let failures = metrics::counter("whorl_alert_failures_total", "Alerts that the webhook did not take.");
        let stored = fs::read(&self.file).ok().and_then(|json| serde_json::from_slice(&json).ok());
        let mut last_seen: BTreeMap<String, Timestamp> = stored.unwrap_or_default();
        loop {
            tokio::time::sleep(self.interval).await;
            let mut alerts = raids(&dashboard);
            alerts.extend(find(&dashboard).await.unwrap_or_default());
            let now = Timestamp::now();
            last_seen.retain(|_, seen| now.since(*seen) < QUIET);
            for alert in &alerts {
                if !last_seen.contains_key(&alert.key)
                    && let Err(cause) = tokio::task::block_in_place(|| self.send(alert))
                {
                    failures.inc();
                    tracing::warn!("the webhook did not take an alert, which will be sent again: {cause}");
                    break;
                }
                last_seen.insert(alert.key.clone(), now);
            }
            if !alerts.is_empty() {
                let json = serde_json::to_vec(&last_seen).unwrap_or_default();
                _ = tokio::task::block_in_place(|| write_atomically(&self.file, &json));
            }
        }
    }

    fn send(&self, alert: &Alert) -> Result<(), String> {
        // Slack reads these three as markup, and a rule's name is someone's text.
        let text = alert.text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
        let body = json!({"text": format!("{text} <{}/#/{}|Open the dashboard>", self.dashboard, alert.view)});
        let request = whorl_client::web_agent(&self.url, Duration::from_secs(10)).post(&self.url);
        let sent = request.content_type("application/json").send(body.to_string());
        sent.map(drop).map_err(|error| error.to_string().replace(&self.url, "its URL"))
    }
}

fn raids(dashboard: &Dashboard) -> Vec<Alert> {
    let alert = |raid: RaidView| {
        let pages = raid.pages.first().map_or("", |page| &page.shape);
        let outcome =
            if raid.enforced { "Whorl is holding it off." } else { "Protection is off: one button turns it on." };
        let text = format!("A raid on {} {pages}: {}. {outcome}", raid.host, raid.reason);
        Alert { key: format!("raid {}", raid.host), text, view: "protection".into() }
    };
    dashboard.control.protection().raids.into_iter().filter(|raid| raid.ended.is_none()).map(alert).collect()
}

async fn find(dashboard: &Arc<Dashboard>) -> Result<Vec<Alert>, ApiError> {
    dashboard.newest()?;
    let Some((split, mut alerts)) = dashboard.blocking(in_traffic).await? else { return Ok(Vec::new()) };
    let sums = dashboard.blocking(move |dashboard| refusals_by_rule(dashboard, split)).await?;
    alerts.extend(sums.into_iter().filter_map(|(rule, sums)| {
        let text = format!("The rule \"{rule}\" refuses much more: {}.", steep(split, sums, BLOCKS)?);
        Some(Alert { key: format!("rule {rule}"), text, view: "verdicts".into() })
    }));
    Ok(alerts)
}

fn in_traffic(dashboard: &Dashboard) -> Option<(Split, Vec<Alert>)> {
    let window = dashboard.window.read();
    let split =
        Split::new(&window, dashboard.clock.now(), RECENT_MINUTES).filter(|it| it.minutes[0] >= MIN_MINUTES_BEFORE)?;
    let mut sums = [0.0; 2];
    let side = |minute: Minute| usize::from(minute >= split.at);
    window.loads(None).into_iter().for_each(|(minute, load)| sums[side(minute)] += load.reqs as f64);
    let surge = steep(split, sums, SURGE).map(|rise| Alert {
        key: "surge".into(),
        text: format!("Requests have surged: {rise}."),
        view: "changes".into(),
    });
    let heavy = window.split_loads(split.at).filter_map(|(ja4, [before, recent])| {
        let share = recent.reqs as f64 / sums[1];
        // A tool is often tried out before it is let loose.
        let is_new = before.reqs <= recent.reqs / 100;
        (is_new && recent.reqs >= HEAVY.1 && share >= HEAVY.0).then(|| Alert {
            key: format!("fingerprint {ja4}"),
            text: format!("A new fingerprint, {ja4}, makes {:.0}% of the requests.", 100.0 * share),
            view: format!("fingerprints/{ja4}"),
        })
    });
    Some((split, surge.into_iter().chain(heavy).collect()))
}

fn refusals_by_rule(dashboard: &Dashboard, split: Split) -> BTreeMap<String, [f64; 2]> {
    let mut sums = BTreeMap::<String, [f64; 2]>::new();
    let samples = in_window(&dashboard.window.read(), is_acted_on);
    for (event, weight) in samples {
        let outcome: Outcome = serde_json::from_str(event.verdict.as_deref().unwrap_or_default()).unwrap_or_default();
        // A raid has an alert of its own.
        let rule = outcome.rule.filter(|rule| rule != PROTECTION_RULE);
        if let Some(rule) = rule.filter(|_| !matches!(outcome.action, Action::Allow | Action::Log)) {
            sums.entry(rule).or_default()[split.side(&event)] += weight;
        }
    }
    sums
}

fn steep(split: Split, sums: [f64; 2], (growth, least): (f64, f64)) -> Option<String> {
    let before = sums[0] / split.minutes[0];
    let now = sums[1] / split.minutes[1];
    (now >= growth * before && now - before >= least).then(|| format!("{now:.0} a minute, up from {before:.0}"))
}
