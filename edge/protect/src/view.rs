//! `GET /v1/protection`: the reports of one edge or of all, added up for people to read.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use whorl_schemas::{Level, ProtectMode, Timestamp};

use crate::certificates::CertificatesView;
use crate::counts::{Counts, Spans, ratio};
use crate::group::Load;
use crate::raid::Cause;
use crate::report::{GroupReport, RaidReport, Report, RuleReport, weight};

const MAX_GROUPS: usize = 100;

#[derive(Debug, Serialize)]
pub struct View {
    /// Those that are on come first.
    pub raids: Vec<RaidView>,
    pub groups: Vec<GroupView>,
    pub rules: Vec<RuleView>,
    pub edges: Vec<EdgeView>,
    /// Whether all edges honour each other's passes.
    pub passes_are_shared: bool,
    pub certificates: CertificatesView,
}

#[derive(Debug, Serialize)]
pub struct RaidView {
    pub host: String,
    pub since: Timestamp,
    pub ended: Option<Timestamp>,
    pub level: Level,
    pub cause: Cause,
    pub reason: &'static str,
    /// Whether every edge that sees it acts on it.
    pub enforced: bool,
    pub evidence: Evidence,
    pub challenges: Challenges,
    pub origin_before: Option<OriginLoad>,
    pub origin_now: OriginLoad,
    pub pages: Vec<GroupView>,
}

#[derive(Debug, Serialize)]
pub struct GroupView {
    pub host: String,
    pub shape: String,
    pub spared: bool,
    pub raided: bool,
    pub throttled: bool,
    pub evidence: Evidence,
    /// Since it joined the raid, or else in the last minute.
    pub challenges: Challenges,
    pub origin_before: Option<OriginLoad>,
    pub origin_now: OriginLoad,
}

#[derive(Debug, Serialize)]
pub struct RuleView {
    pub name: String,
    pub since: Timestamp,
    pub challenges: Challenges,
    pub origin_before: OriginLoad,
    pub origin_now: OriginLoad,
}

#[derive(Debug, Serialize)]
pub struct EdgeView {
    pub name: String,
    pub mode: ProtectMode,
    pub dry_run: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

/// Of the last minute.
#[derive(Debug, Serialize)]
pub struct Evidence {
    pub newcomers: u64,
    pub follow_ratio: Option<f64>,
    pub abandoned: u64,
    pub tool_pages: u64,
    pub pages: u64,
    pub usual_pages: Option<f64>,
    pub rare_ratio: Option<f64>,
}

#[derive(Debug, Serialize)]
pub struct Challenges {
    pub set: u64,
    pub passed: u64,
    pub abandoned: u64,
    pub mean_seconds_to_pass: Option<f64>,
    pub queued: u64,
    pub rationed: u64,
    pub throttled: u64,
}

#[derive(Debug, Serialize)]
pub struct OriginLoad {
    pub requests_per_second: f64,
    pub mean_ms: Option<f64>,
    pub error_ratio: Option<f64>,
}

impl View {
    pub fn of(reports: &[&Report]) -> Self {
        let mut groups = by_group(reports.iter().flat_map(|report| &report.groups));
        groups.truncate(MAX_GROUPS);
        let edge = |report: &&Report| EdgeView {
            name: report.edge.clone(),
            mode: report.mode,
            dry_run: report.dry_run,
            warnings: report.warnings.clone(),
        };
        let secrets: BTreeSet<_> = reports.iter().map(|report| &report.secret_id).filter(|id| !id.is_empty()).collect();
        Self {
            raids: raids(reports),
            groups: groups.iter().map(GroupView::of).collect(),
            rules: rules(reports),
            edges: reports.iter().map(edge).collect(),
            passes_are_shared: secrets.len() <= 1,
            certificates: CertificatesView::of(reports),
        }
    }
}

/// Each edge has a raid of its own. Those on one host that overlap in time are one.
fn raids(reports: &[&Report]) -> Vec<RaidView> {
    let mut all: Vec<_> =
        reports.iter().flat_map(|report| report.raids.iter().map(move |raid| (*report, raid))).collect();
    all.sort_by_key(|(_, raid)| (&raid.host, raid.since));
    let overlap = |(_, earlier): &(&Report, &RaidReport), (_, later): &(&Report, &RaidReport)| {
        earlier.host == later.host && earlier.ended.is_none_or(|ended| ended > later.since)
    };
    let mut raids: Vec<_> = all.chunk_by(overlap).map(RaidView::of).collect();
    raids.sort_by_key(|raid| (raid.ended.is_some(), Reverse(raid.since)));
    raids
}

impl RaidView {
    fn of(parts: &[(&Report, &RaidReport)]) -> Self {
        let raids = || parts.iter().map(|(_, raid)| *raid);
        let first = parts[0].1;
        let highest = raids().max_by_key(|raid| (raid.level, raid.cause)).unwrap_or(first);
        let pages = by_group(raids().flat_map(|raid| &raid.pages));
        let mut all = GroupReport::default();
        pages.iter().for_each(|page| all.add(page));
        all.usual_rate = pages.iter().map(|page| page.usual_rate).sum();
        let sum = GroupView::of(&all);
        Self {
            host: first.host.clone(),
            since: first.since,
            ended: raids().map(|raid| raid.ended).collect::<Option<Vec<_>>>().and_then(|ends| ends.into_iter().max()),
            level: highest.level,
            cause: highest.cause,
            reason: highest.cause.meaning(),
            enforced: parts.iter().all(|(report, _)| report.mode != ProtectMode::Off && !report.dry_run),
            evidence: sum.evidence,
            challenges: sum.challenges,
            origin_before: sum.origin_before,
            origin_now: sum.origin_now,
            pages: pages.iter().map(GroupView::of).collect(),
        }
    }
}

fn by_group<'a>(reports: impl Iterator<Item = &'a GroupReport>) -> Vec<GroupReport> {
    let mut sums = BTreeMap::<_, GroupReport>::new();
    for report in reports {
        sums.entry((&report.host, &report.shape)).and_modify(|sum| sum.add(report)).or_insert_with(|| report.clone());
    }
    let mut sums: Vec<_> = sums.into_values().collect();
    sums.sort_by_key(|sum| Reverse((sum.totals.map(|totals| totals.challenged), weight(&sum.spans))));
    sums
}

impl GroupReport {
    fn add(&mut self, other: &Self) {
        self.spans += other.spans;
        self.is_spared &= other.is_spared;
        self.is_throttled |= other.is_throttled;
        // Each edge's is of the whole fleet's traffic already.
        self.usual_rate = self.usual_rate.or(other.usual_rate);
        other.totals.into_iter().for_each(|totals| *self.totals.get_or_insert_default() += totals);
        other.before.into_iter().for_each(|before| self.before.get_or_insert_default().add(before));
    }
}

impl GroupView {
    fn of(report: &GroupReport) -> Self {
        let minute = report.spans.minute;
        Self {
            host: report.host.clone(),
            shape: report.shape.clone(),
            spared: report.is_spared,
            raided: report.totals.is_some(),
            throttled: report.is_throttled,
            evidence: Evidence {
                newcomers: minute.newcomers,
                follow_ratio: minute.follow_ratio(),
                abandoned: minute.challenged.saturating_sub(minute.passed),
                tool_pages: minute.tool_pages,
                pages: minute.admitted,
                usual_pages: report.usual_rate,
                rare_ratio: ratio(minute.admitted_rare, minute.admitted),
            },
            challenges: Challenges::of(&report.totals.unwrap_or(minute)),
            origin_before: report.before.map(OriginLoad::of),
            origin_now: OriginLoad::of(Load::of(&report.spans)),
        }
    }
}

fn rules(reports: &[&Report]) -> Vec<RuleView> {
    let mut load = Load::default();
    reports.iter().for_each(|report| load.add(report.load));
    let mut sums = BTreeMap::<&str, RuleReport>::new();
    for rule in reports.iter().flat_map(|report| &report.rules) {
        let add = |sum: &mut RuleReport| {
            sum.since = sum.since.min(rule.since);
            sum.totals += rule.totals;
            sum.before.add(rule.before);
        };
        sums.entry(&rule.name).and_modify(add).or_insert_with(|| rule.clone());
    }
    let view = |rule: RuleReport| RuleView {
        name: rule.name,
        since: rule.since,
        challenges: Challenges::of(&rule.totals),
        origin_before: OriginLoad::of(rule.before),
        origin_now: OriginLoad::of(load),
    };
    sums.into_values().map(view).collect()
}

impl Challenges {
    fn of(counts: &Counts) -> Self {
        Self {
            set: counts.challenged,
            passed: counts.passed,
            abandoned: counts.challenged.saturating_sub(counts.passed),
            mean_seconds_to_pass: ratio(counts.pass_ms, counts.passed).map(|ms| ms / 1000.0),
            queued: counts.queued,
            rationed: counts.rationed,
            throttled: counts.throttled,
        }
    }
}

impl OriginLoad {
    fn of(load: Load) -> Self {
        Self {
            requests_per_second: Spans::per_second(load.requests.into()),
            mean_ms: load.mean_ms(),
            error_ratio: ratio(load.errors.into(), load.answers.into()),
        }
    }
}
