//! Finds hammering: of one path by anybody, or of any paths by one address.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use whorl_schemas::span::Minute;

use crate::Error;
use crate::conduct::hash;
use crate::requests::{Hit, Requests};
use crate::top::Top;

/// In one minute, from one sender to one path.
const HAMMERING_POSTS: u64 = 30;
const HAMMERING_GETS: u64 = 60;
/// In one minute, from one sender to any paths.
const HAMMERING_ANYWHERE: u64 = 120;
/// In one minute, from everybody to one path. Where visitors cannot be told from a flood, a sender needs as many.
const BURST: u64 = 300;
/// A burst is so many times the path's mean rate, unless it comes from browsers that load no assets.
const BURST_FACTOR: u64 = 10;
/// Over the whole log. Guessing at passwords is often slow, and spread over many addresses.
const SUSPECT_POSTS: u64 = 100;
const LOGIN_WORDS: [&str; 4] = ["login", "logon", "signin", "sign_in"];

const MAX_FLOODS: usize = 8;
const MAX_SUSPECTS: usize = 500;
/// Senders, or minutes, of one flood.
const MAX_MEMBERS: usize = 10_000;
const MAX_KEYS: usize = 200_000;
const MAX_METHOD_BYTES: usize = 16;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Target {
    pub(crate) method: Option<String>,
    pub(crate) path: String,
}

#[derive(Default)]
pub(crate) struct Flood {
    /// `None` for senders that hammer the whole site.
    pub(crate) target: Option<Target>,
    senders: BTreeSet<u64>,
    bursts: BTreeSet<Minute>,
    pub(crate) has_suspect_posts: bool,
    /// About how many requests it has.
    size: u64,
}

#[derive(Default)]
struct Finder {
    minute: Option<Minute>,
    /// By hashes of senders, of targets, and of both.
    this_minute: Top<u64, MAX_KEYS>,
    totals: Top<u64, MAX_KEYS>,
    suspect_posts: Top<u64, MAX_KEYS>,
    suspects: BTreeMap<Option<Target>, Flood>,
    /// For each target with bursts, its busiest minute, and its requests in bursts from browsers that load no assets.
    peaks: BTreeMap<Target, (u64, u64)>,
}

/// The largest first, but for that of the whole site, which takes only what the others leave.
pub(crate) fn find(requests: &Requests<'_>) -> Result<Vec<Flood>, Error> {
    let mut finder = Finder::default();
    requests.each(|hit| {
        if may_flood(hit) {
            finder.add(hit, requests);
        }
    })?;
    let minutes = requests.survey.extent.map_or(1, |span| u64::from(span.newest.0 - span.oldest.0) + 1);
    let mut floods: Vec<_> = finder.suspects.into_values().collect();
    for flood in &mut floods {
        if let Some(target) = &flood.target
            && let Some(&(peak, from_browsers)) = finder.peaks.get(target)
        {
            let total = finder.totals.get(&hash((target.method.as_deref(), &*target.path)));
            let is_unusual = peak.saturating_mul(minutes) >= BURST_FACTOR * total;
            if !is_unusual && from_browsers < BURST {
                flood.bursts.clear();
            }
        }
    }
    floods.retain(|flood| flood.has_suspect_posts || !flood.senders.is_empty() || !flood.bursts.is_empty());
    floods.sort_by_key(|flood| Reverse(flood.size));
    floods.truncate(MAX_FLOODS);
    floods.sort_by_key(|flood| flood.target.is_none());
    Ok(floods)
}

impl Flood {
    pub(crate) fn holds(&self, hit: &Hit<'_>, requests: &Requests<'_>) -> bool {
        let Some(target) = &self.target else {
            return self.senders.contains(&hit.sender) && may_flood(hit) && may_hammer_site(hit, requests);
        };
        let is_near_burst = |minute: Minute| {
            self.bursts.range(Minute(minute.0.saturating_sub(1))..=minute_after(minute)).next().is_some()
        };
        target.path == hit.path
            && target.method.as_deref() == hit.record.method
            && may_flood(hit)
            && (self.senders.contains(&hit.sender)
                || self.has_suspect_posts && is_suspect_post(hit, requests)
                || !hit.loads_assets && hit.record.minute().is_some_and(is_near_burst))
    }
}

impl Finder {
    fn add(&mut self, hit: &Hit<'_>, requests: &Requests<'_>) {
        let record = hit.record;
        let target = hash((record.method, &*hit.path));
        let has_target = !hit.path.is_empty() && record.method.is_none_or(|method| method.len() <= MAX_METHOD_BYTES);
        if has_target
            && is_suspect_post(hit, requests)
            && self.suspect_posts.add(&target, record.weight) >= SUSPECT_POSTS
        {
            self.note(Some(hit), record.weight, |flood| flood.has_suspect_posts = true);
        }
        let Some(minute) = record.minute() else { return };
        if self.minute.replace(minute) != Some(minute) {
            self.this_minute = Top::default();
        }
        let survey = requests.survey;
        // Behind a proxy, all who have one browser may be one sender.
        let may_be_many = survey.proxy.is_some() && !survey.has_assets && hit.claim.is_browser() && !record.is_post();
        let bar = |usual| if hit.loads_assets || may_be_many { BURST } else { usual };
        let add_sender = |flood: &mut Flood| add_member(&mut flood.senders, hit.sender);
        let usual = if record.is_post() { HAMMERING_POSTS } else { HAMMERING_GETS };
        if has_target && self.this_minute.add(&hash((hit.sender, target)), record.weight) >= bar(usual) {
            return self.note(Some(hit), record.weight, add_sender);
        }
        if may_hammer_site(hit, requests) && self.this_minute.add(&hit.sender, record.weight) >= bar(HAMMERING_ANYWHERE)
        {
            self.note(None, record.weight, add_sender);
        }
        if has_target && !hit.loads_assets {
            self.totals.add(&target, record.weight);
            let count = self.this_minute.add(&target, record.weight);
            if count >= BURST {
                self.note(Some(hit), record.weight, |flood| add_member(&mut flood.bursts, minute));
                self.note_peak(hit, count, survey.has_assets && hit.claim.is_browser());
            }
        }
    }

    fn note(&mut self, at: Option<&Hit<'_>>, weight: u64, change: impl FnOnce(&mut Flood)) {
        let target = at.map(target_of);
        if self.suspects.len() >= MAX_SUSPECTS && !self.suspects.contains_key(&target) {
            let least = self.suspects.values().min_by_key(|flood| flood.size).and_then(|flood| flood.target.clone());
            least.iter().for_each(|target| _ = self.peaks.remove(target));
            self.suspects.remove(&least);
        }
        let flood = self.suspects.entry(target.clone()).or_insert_with(|| Flood { target, ..Flood::default() });
        flood.size += weight;
        change(flood);
    }

    fn note_peak(&mut self, hit: &Hit<'_>, count: u64, is_from_browser: bool) {
        let (peak, from_browsers) = self.peaks.entry(target_of(hit)).or_default();
        *peak = count.max(*peak);
        *from_browsers += hit.record.weight * u64::from(is_from_browser);
    }
}

fn target_of(hit: &Hit<'_>) -> Target {
    Target { method: hit.record.method.map(Into::into), path: hit.path.clone() }
}

fn minute_after(minute: Minute) -> Minute {
    Minute(minute.0.saturating_add(1))
}

fn add_member<T: Ord>(members: &mut BTreeSet<T>, member: T) {
    if members.len() < MAX_MEMBERS {
        members.insert(member);
    }
}

/// Search engines do crawl one script with many queries, but they do not post.
fn may_flood(hit: &Hit<'_>) -> bool {
    !hit.is_own && !hit.record.is_asset && (hit.record.is_post() || !hit.claim.is_search_engine())
}

/// Known bots and scanners are shown as such, however fast they are.
fn may_hammer_site(hit: &Hit<'_>, requests: &Requests<'_>) -> bool {
    hit.claim.name.is_none() && !requests.conduct.scans(hit.record)
}

/// A POST that no person made, and that is no ordinary call of an API either.
fn is_suspect_post(hit: &Hit<'_>, requests: &Requests<'_>) -> bool {
    if !hit.record.is_post() || hit.loads_assets || !requests.conduct.mostly_posts(hit.record) {
        return false;
    }
    if hit.claim.is_browser() {
        return requests.survey.has_assets || matches!(hit.record.status, Some(401 | 403));
    }
    let path = hit.path.to_ascii_lowercase();
    matches!(hit.record.status, Some(401 | 403)) || LOGIN_WORDS.iter().any(|word| path.contains(word))
}
