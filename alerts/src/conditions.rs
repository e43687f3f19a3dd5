//! What is worth an alert.

use std::collections::BTreeMap;

use serde::Deserialize;
use whorl_aggregator::ranker::SharedWindow;
use whorl_aggregator_core::{Split, Weighted, is_acted_on};
use whorl_protect::{CertificatesView, RaidView};
use whorl_schemas::span::Minute;
use whorl_schemas::{Action, Timestamp};
use whorl_scorer::internal::PROTECTION_RULE;

const RECENT_MINUTES: u32 = 2;
const MIN_MINUTES_BEFORE: f64 = 5.0;
const SURGE: Threshold = Threshold { growth: 3.0, extra_per_minute: 300.0 };
const BLOCKS: Threshold = Threshold { growth: 5.0, extra_per_minute: 50.0 };
/// A new fingerprint is heavy once it has this share of the recent requests, and so many of them.
const HEAVY_SHARE: f64 = 0.1;
const HEAVY_REQUESTS: u64 = 500;
/// One fault can hit a thousand sites.
const MAX_CERTIFICATES_NAMED: usize = 3;

pub(crate) struct Alert {
    /// The same for as long as its cause is.
    pub(crate) key: String,
    pub(crate) text: String,
    /// The dashboard's view that shows it.
    pub(crate) view: String,
}

/// A rise must reach both.
struct Threshold {
    growth: f64,
    extra_per_minute: f64,
}

/// The part of a sampled verdict that alerts read.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Decision {
    action: Action,
    rule: Option<String>,
}

pub(crate) fn raids(raids: Vec<RaidView>) -> Vec<Alert> {
    let alert = |raid: RaidView| {
        let pages = raid.pages.first().map_or("", |page| &page.shape);
        let outcome =
            if raid.enforced { "Whorl is holding it off." } else { "Protection is off: one button turns it on." };
        let text = format!("A raid on {} {pages}: {}. {outcome}", raid.host, raid.reason);
        Alert { key: format!("raid {}", raid.host), text, view: "protection".into() }
    };
    raids.into_iter().filter(|raid| raid.ended.is_none()).map(alert).collect()
}

/// A certificate is told of again when its state gets worse. Many in one state make one alert.
pub(crate) fn certificates(certificates: &CertificatesView) -> Vec<Alert> {
    let alert = |key, text| Alert { key, text, view: "certificates".into() };
    let all: Vec<_> = certificates.needing_operator().collect();
    let mut alerts = Vec::new();
    for alike in all.chunk_by(|one, next| one.certificate.state == next.certificate.state) {
        let state = alike[0].certificate.state.name();
        if alike.len() > MAX_CERTIFICATES_NAMED {
            alerts.push(alert(
                format!("certificates {state}"),
                format!("Several certificates are {state}. {}", alike[0]),
            ));
        } else {
            let key = |name| format!("certificate {state} {name}");
            alerts.extend(alike.iter().map(|view| alert(key(&view.certificate.name), view.to_string())));
        }
    }
    alerts
}

pub(crate) fn in_traffic(shared: &SharedWindow, now: Timestamp) -> Vec<Alert> {
    let window = shared.read();
    let split = Split::new(&window, now, RECENT_MINUTES).filter(|split| split.minutes[0] >= MIN_MINUTES_BEFORE);
    let Some(split) = split else { return Vec::new() };
    let samples = window.samples_where(is_acted_on);
    // The tick waits for as long as the window is held.
    drop(window);
    let mut alerts = surges(shared, split);
    alerts.extend(refusals_by_rule(samples, split).into_iter().filter_map(|(rule, sums)| {
        let text = format!("The rule \"{rule}\" refuses much more: {}.", BLOCKS.describe_rise(split, sums)?);
        Some(Alert { key: format!("rule {rule}"), text, view: "verdicts".into() })
    }));
    alerts
}

/// Of all requests, and of each new fingerprint.
fn surges(window: &SharedWindow, split: Split) -> Vec<Alert> {
    let mut sums = [0.0; 2];
    let side = |minute: Minute| usize::from(minute >= split.at);
    window.read().loads().into_iter().for_each(|(minute, load)| sums[side(minute)] += load.reqs as f64);
    let surge = SURGE.describe_rise(split, sums).map(|rise| Alert {
        key: "surge".into(),
        text: format!("Requests have surged: {rise}."),
        view: "changes".into(),
    });
    // A missing shard is told of by /readyz, and by the age of the signals.
    let heavy = window.survey(split, None).unwrap_or_default().nearly_new.into_iter().filter_map(|(ja4, recent)| {
        let share = recent as f64 / sums[1];
        (recent >= HEAVY_REQUESTS && share >= HEAVY_SHARE).then(|| Alert {
            key: format!("fingerprint {ja4}"),
            text: format!("A new fingerprint, {ja4}, makes {:.0}% of the requests.", 100.0 * share),
            view: format!("fingerprints/{ja4}"),
        })
    });
    surge.into_iter().chain(heavy).collect()
}

/// The requests that each rule refused, before the split and after it.
fn refusals_by_rule(samples: Vec<Weighted>, split: Split) -> BTreeMap<String, [f64; 2]> {
    let mut sums = BTreeMap::<String, [f64; 2]>::new();
    for (event, weight) in samples {
        let decision: Decision = serde_json::from_str(event.verdict.as_deref().unwrap_or_default()).unwrap_or_default();
        // A raid has an alert of its own.
        let rule = decision.rule.filter(|rule| rule != PROTECTION_RULE);
        if let Some(rule) = rule.filter(|_| !matches!(decision.action, Action::Allow | Action::Log)) {
            sums.entry(rule).or_default()[split.side(&event)] += weight;
        }
    }
    sums
}

impl Threshold {
    /// `None` if the rise is not that steep.
    fn describe_rise(&self, split: Split, sums: [f64; 2]) -> Option<String> {
        let before = sums[0] / split.minutes[0];
        let now = sums[1] / split.minutes[1];
        let is_steep = now >= self.growth * before && now - before >= self.extra_per_minute;
        is_steep.then(|| format!("{now:.0} a minute, up from {before:.0}"))
    }
}
