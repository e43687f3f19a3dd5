//! What an edge and its hub tell each other each second.
//!
//! A report holds the last minute's sums, and not the changes to them. So one that is lost or repeated does no harm, and
//! a hub needs no memory of its own.

use std::cmp::Reverse;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use whorl_schemas::{Level, ProtectMode, Timestamp};
use whorl_scorer::Scorer;

use crate::Protection;
use crate::certificates::CertificatesReport;
use crate::counts::{Counts, Spans};
use crate::group::{Group, Load};
use crate::raid::{Cause, Raid};
use crate::rule_counts::load_of;
use crate::site::Site;

/// In a report, and in the hub's answer. Those that matter most come first.
pub(crate) const MAX_GROUPS: usize = 200;
const MAX_RAIDS: usize = 20;
const MAX_PAGES_PER_RAID: usize = 30;
const MAX_RULES: usize = 100;
const MAX_WARNINGS: usize = 100;
/// An edge counts as protecting for this long after a rule had it protect a raided page, which outlasts the raid.
const ENFORCED_FOR: Duration = Duration::from_secs(900);
/// After this long without the hub, an edge goes by its own evidence.
pub(crate) const STALE: Duration = Duration::from_secs(10);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Report {
    pub edge: String,
    pub mode: ProtectMode,
    pub dry_run: bool,
    /// The same on edges that honour each other's passes.
    pub secret_id: String,
    /// What is wrong with its files, and which rules it passes over.
    pub warnings: Vec<String>,
    pub certificates: CertificatesReport,
    pub raids: Vec<RaidReport>,
    pub(crate) groups: Vec<GroupReport>,
    pub(crate) rules: Vec<RuleReport>,
    pub(crate) load: Load,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RaidReport {
    pub host: String,
    pub since: Timestamp,
    pub ended: Option<Timestamp>,
    pub level: Level,
    pub cause: Cause,
    pub(crate) pages: Vec<GroupReport>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct GroupReport {
    pub(crate) host: String,
    pub(crate) shape: String,
    pub(crate) spans: Spans,
    /// Whether nothing in it is taken for a page.
    pub(crate) is_spared: bool,
    pub(crate) is_throttled: bool,
    pub(crate) usual_rate: Option<f64>,
    /// Since it joined a raid, and as it did.
    pub(crate) totals: Option<Counts>,
    pub(crate) before: Option<Load>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct RuleReport {
    pub(crate) name: String,
    pub(crate) since: Timestamp,
    pub(crate) totals: Counts,
    pub(crate) before: Load,
}

/// The hub's answer.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Pooled {
    /// The mode that the hub was started with, for edges that have none.
    pub mode: Option<ProtectMode>,
    /// Hosts, shapes, and the sums of all other edges.
    pub(crate) groups: Vec<(String, String, Spans)>,
}

impl GroupReport {
    pub(crate) fn of(host: &str, shape: &str, site: &Site, group: &Group, now: Timestamp) -> Self {
        let minute = &group.own.minute;
        Self {
            host: host.into(),
            shape: shape.into(),
            spans: group.own,
            is_spared: !group.has_pages() && minute.admitted + minute.challenged == 0,
            is_throttled: group.is_overloading,
            usual_rate: group.usual_rate(site.watched_since, now),
            totals: group.attack.map(|attack| attack.totals),
            before: group.attack.map(|attack| attack.before),
        }
    }
}

impl RaidReport {
    pub(crate) fn of(host: &str, raid: &Raid, mut pages: Vec<GroupReport>) -> Self {
        let refused = |counts: Counts| counts.challenged + counts.rationed;
        pages.sort_by_key(|page| Reverse((page.totals.map(refused), weight(&page.spans))));
        pages.truncate(MAX_PAGES_PER_RAID);
        Self { host: host.into(), since: raid.since, ended: None, level: raid.level, cause: raid.cause, pages }
    }

    /// The shapes of its pages, the most attacked first.
    pub fn shapes(&self) -> impl Iterator<Item = &str> {
        self.pages.iter().map(|page| &*page.shape)
    }
}

/// How much a group matters.
pub(crate) fn weight(spans: &Spans) -> (u64, u64) {
    let minute = &spans.minute;
    (minute.suspects() + minute.tool_pages + minute.admitted + minute.queued + minute.throttled, minute.work_ms)
}

impl Protection {
    /// The raids that are on, and then the last that have ended.
    pub fn raids(&self, now: Timestamp) -> Vec<RaidReport> {
        let on = self.sites.by_host.keys().filter_map(|host| self.sites.raid_report(host, now));
        on.chain(self.sites.ended.iter().cloned()).take(MAX_RAIDS).collect()
    }

    /// The scorer knows the hub's switches. The caller fills in the secret's id.
    pub fn report(&self, edge: &str, scorer: &Scorer, now: Timestamp) -> Report {
        let (hubs_switch, dry_run) = scorer.protect_switch();
        let mode = match self.mode(None, hubs_switch) {
            ProtectMode::Off if now.since(self.enforced_at) < ENFORCED_FOR => {
                self.mode(Some(ProtectMode::Auto), hubs_switch)
            }
            mode => mode,
        };
        let sites = self.sites.by_host.iter();
        let groups =
            sites.flat_map(|(host, site)| site.groups.iter().map(move |(shape, group)| (host, shape, site, group)));
        let mut active: Vec<_> = groups.filter(|(.., group)| group.own.minute != Counts::default()).collect();
        active.sort_by_key(|(.., group)| Reverse(weight(&group.own)));
        active.truncate(MAX_GROUPS);
        let mut rules = self.rules.reports();
        rules.sort_by_key(|rule| Reverse(rule.totals.challenged));
        rules.truncate(MAX_RULES);
        Report {
            edge: edge.into(),
            mode,
            dry_run,
            raids: self.raids(now),
            groups: active
                .into_iter()
                .map(|(host, shape, site, group)| GroupReport::of(host, shape, site, group, now))
                .collect(),
            rules,
            load: load_of(&self.sites),
            ..Report::default()
        }
    }

    /// From now on, the other edges' evidence counts beside this one's.
    pub fn pool(&mut self, pooled: Pooled, now: Timestamp) {
        self.forget_pool();
        self.hubs_mode = pooled.mode;
        self.pooled_at = now;
        let mut buffer = String::new();
        for (host, shape, mut spans) in pooled.groups.into_iter().take(MAX_GROUPS) {
            spans.short.clamp();
            spans.minute.clamp();
            let host = self.sites.name_for(&host, &mut buffer);
            if let Some(group) =
                self.sites.add_group(&host, &shape, now).and_then(|shape| self.sites.group(&host, &shape))
            {
                group.pooled += spans;
            }
        }
    }

    pub(crate) fn forget_stale_pool(&mut self, now: Timestamp) {
        if now.since(self.pooled_at) > STALE {
            self.forget_pool();
        }
    }

    fn forget_pool(&mut self) {
        let groups = self.sites.by_host.values_mut().flat_map(|site| site.groups.values_mut());
        groups.for_each(|group| group.pooled = Spans::default());
    }
}

impl Report {
    /// Cuts what another process sent down to what this one would have.
    pub(crate) fn clamp(&mut self) {
        const MAX_NAME_BYTES: usize = 1000;
        let cut = |name: &mut String| name.truncate(name.floor_char_boundary(MAX_NAME_BYTES));
        cut(&mut self.edge);
        cut(&mut self.secret_id);
        self.warnings.truncate(MAX_WARNINGS);
        self.warnings.iter_mut().for_each(cut);
        self.certificates.clamp();
        self.groups.truncate(MAX_GROUPS);
        self.raids.truncate(MAX_RAIDS);
        self.rules.truncate(MAX_RULES);
        for raid in &mut self.raids {
            cut(&mut raid.host);
            raid.pages.truncate(MAX_PAGES_PER_RAID);
        }
        for group in self.groups.iter_mut().chain(self.raids.iter_mut().flat_map(|raid| &mut raid.pages)) {
            cut(&mut group.host);
            cut(&mut group.shape);
            [&mut group.spans.short, &mut group.spans.minute]
                .into_iter()
                .chain(&mut group.totals)
                .for_each(Counts::clamp);
        }
        for rule in &mut self.rules {
            cut(&mut rule.name);
            rule.totals.clamp();
        }
    }
}
