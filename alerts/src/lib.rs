//! Tells a webhook when something starts, once. Internal: not a stable API.
//! It reads the aggregator's window and the raids and certificates that `whorl-control` knows of.

#![forbid(unsafe_code)]

mod conditions;

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use whorl_aggregator::ranker::{Generations, SharedWindow};
use whorl_atomic_file::write_atomically;
use whorl_control::Control;
use whorl_schemas::Timestamp;
use whorl_schemas::span::Clock;
use whorl_service::metrics;

use crate::conditions::Alert;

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

/// What alerts are found in.
pub struct Sources {
    pub generations: Generations,
    pub window: SharedWindow,
    pub clock: Clock,
    pub control: Arc<Control>,
}

impl Sources {
    async fn alerts(&self) -> Vec<Alert> {
        let protection = self.control.protection();
        let mut alerts = conditions::raids(protection.raids);
        alerts.extend(conditions::certificates(&protection.certificates));
        // Until the ranker has caught up, the window holds only a part of the hour.
        if self.generations.borrow().is_some() {
            let window = self.window.clone();
            let now = self.clock.now();
            let found = tokio::task::spawn_blocking(move || conditions::in_traffic(&window, now)).await;
            alerts.extend(found.unwrap_or_default());
        }
        alerts
    }
}

impl Webhook {
    /// It never ends.
    pub async fn watch(self, sources: Sources) {
        let failures = metrics::counter("whorl_alert_failures_total", "Alerts that the webhook did not take.");
        let stored = fs::read(&self.file).ok().and_then(|json| serde_json::from_slice(&json).ok());
        let mut last_seen: BTreeMap<String, Timestamp> = stored.unwrap_or_default();
        loop {
            tokio::time::sleep(self.interval).await;
            let alerts = sources.alerts().await;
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
