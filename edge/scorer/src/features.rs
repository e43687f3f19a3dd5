//! What a model is told about a request. Training reads these as they were scored, and computes none of its own.
//!
//! Names that start with `agent_` or `tls_` come from what the heuristics read. A model that learns from their labels
//! is not given those, or it would only learn the heuristics again.

use serde::ser::{Serialize, SerializeMap, Serializer};
use whorl_agents::{Agent, Family};
use whorl_schemas::{Referer, Request, Signals};
use whorl_snapshot::internal::{Habits, SourceStats};

/// What the snapshot says about a request.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Known {
    pub(crate) signals: Option<Signals>,
    pub(crate) address: Option<SourceStats>,
    pub(crate) network: Option<SourceStats>,
    pub(crate) address_habits: Habits,
    pub(crate) network_habits: Habits,
    pub(crate) pairing_networks: Option<u32>,
}

type Measure = fn(&Request<'_>, &Known) -> Option<f64>;

fn per_request(count: u32, stats: SourceStats) -> Option<f64> {
    (count > 0).then(|| f64::from(count) / f64::from(stats.reqs))
}

fn pages(stats: SourceStats, habits: Habits) -> Option<f64> {
    Some((f64::from(stats.reqs) * f64::from(1.0 - habits.asset_ratio?)).round())
}

/// With no page at all, as if there had been one.
fn assets_per_page(stats: SourceStats, habits: Habits) -> Option<f64> {
    let pages = pages(stats, habits)?;
    Some((f64::from(stats.reqs) - pages) / pages.max(1.0))
}

/// `robots.txt`, sitemaps and feeds.
fn is_for_programs(path: &str) -> bool {
    let name = path.trim_end_matches('/').rsplit('/').next().unwrap_or_default();
    matches!(name, "robots.txt" | "feed" | "rss" | "atom")
        || [".xml", ".rss", ".atom"].iter().any(|it| name.ends_with(it))
}

/// So many of [`FLOATS`] were there in the first release.
pub(crate) const FIRST_FLOATS: usize = 26;

pub(crate) const FLOATS: [(&str, Measure); 43] = [
    ("ja4_reqs", |_, it| Some(it.signals?.reqs_1h as f64)),
    ("ja4_ips", |_, it| Some(it.signals?.ips_1h? as f64)),
    ("ja4_reqs_per_ip", |_, it| Some(it.signals?.reqs_1h as f64 / it.signals?.ips_1h? as f64)),
    ("ja4_paths_per_req", |_, it| Some(it.signals?.paths_1h? as f64 / it.signals?.reqs_1h as f64)),
    ("ja4_cache_ratio", |_, it| it.signals?.cache_ratio_1h),
    ("ja4_post_ratio", |_, it| it.signals?.post_ratio_1h),
    ("ja4_error_ratio", |_, it| it.signals?.error_ratio_1h),
    ("ip_reqs", |_, it| Some(it.address?.reqs.into())),
    ("ip_fingerprints", |_, it| Some(it.address?.fingerprints.into())),
    ("ip_paths_per_req", |_, it| per_request(it.address?.paths, it.address?)),
    ("ip_cache_ratio", |_, it| it.address?.cache_ratio),
    ("ip_post_ratio", |_, it| it.address?.post_ratio),
    ("ip_error_ratio", |_, it| it.address?.error_ratio),
    ("network_reqs", |_, it| Some(it.network?.reqs.into())),
    ("network_fingerprints", |_, it| Some(it.network?.fingerprints.into())),
    ("network_paths_per_req", |_, it| per_request(it.network?.paths, it.network?)),
    ("network_cache_ratio", |_, it| it.network?.cache_ratio),
    ("network_post_ratio", |_, it| it.network?.post_ratio),
    ("network_error_ratio", |_, it| it.network?.error_ratio),
    ("path_is_static", |request, _| request.path.map(|_| f64::from(request.is_for_static_resource()))),
    ("path_depth", |request, _| Some(request.path?.bytes().filter(|byte| *byte == b'/').count() as f64)),
    ("agent_ja4_uas", |_, it| Some(it.signals?.uas_1h? as f64)),
    ("agent_ja4_browser_ratio", |_, it| it.signals?.browser_ratio_1h),
    ("agent_ja4_heuristic_ratio", |_, it| it.signals?.heuristic_ratio_1h),
    ("agent_pairing_networks", |_, it| it.pairing_networks.map(Into::into)),
    ("tls_ja4_h2h3_ratio", |_, it| it.signals?.h2h3_ratio_1h),
    ("path_is_for_programs", |request, _| Some(is_for_programs(request.path?).into())),
    ("ip_pages", |_, it| pages(it.address?, it.address_habits)),
    ("ip_assets_per_page", |_, it| assets_per_page(it.address?, it.address_habits)),
    ("ip_referer_ratio", |_, it| it.address_habits.referer_ratio.map(Into::into)),
    ("ip_same_site_ratio", |_, it| it.address_habits.same_site_ratio.map(Into::into)),
    ("ip_repeats", |_, it| it.address.filter(|it| it.paths > 0).map(|it| it.reqs.saturating_sub(it.paths).into())),
    ("ip_reqs_per_second", |_, it| Some(f64::from(it.address?.reqs) / f64::from(it.address_habits.seconds?))),
    ("ip_seconds_per_minute", |_, it| Some((it.address_habits.seconds? / it.address_habits.minutes?).into())),
    ("ip_minutes", |_, it| it.address_habits.minutes.map(Into::into)),
    ("ip_unevenness", |_, it| it.address_habits.unevenness.map(Into::into)),
    ("network_assets_per_page", |_, it| assets_per_page(it.network?, it.network_habits)),
    ("network_same_site_ratio", |_, it| it.network_habits.same_site_ratio.map(Into::into)),
    ("network_is_hosting", |request, _| Some(request.place?.is_hosting?.into())),
    ("group_newcomers", |request, _| Some(request.group?.newcomers as f64)),
    ("group_follow_ratio", |request, _| request.group?.follow_ratio),
    ("has_pass", |request, _| Some((request.solved_challenge || request.pass.is_some()).into())),
    ("pass_pages", |request, _| Some(request.pass?.pages.into())),
];

pub(crate) const CATEGORIES: [&str; 5] = ["method", "agent_family", "tls_alpn", "tls_ciphers", "referer"];

#[derive(Clone, Copy, Debug)]
pub(crate) struct Features {
    /// NaN is unknown.
    pub(crate) floats: [f32; FLOATS.len()],
    method: &'static str,
    agent: &'static str,
    ja4: Option<[u8; 36]>,
    referer: &'static str,
}

impl Features {
    pub(crate) fn new(request: &Request<'_>, agent: Option<Agent>, known: &Known) -> Self {
        let usual =
            |method: &str| ["GET", "POST", "HEAD", "OPTIONS"].into_iter().find(|it| it.eq_ignore_ascii_case(method));
        Self {
            floats: std::array::from_fn(|index| FLOATS[index].1(request, known).map_or(f32::NAN, |value| value as f32)),
            method: request.method.map_or("", |method| usual(method).unwrap_or("other")),
            agent: match agent {
                None => "",
                Some(Agent::Browser(Family::Chrome | Family::Edge | Family::Opera | Family::Samsung)) => {
                    "browser_chrome"
                }
                Some(Agent::Browser(Family::Firefox)) => "browser_firefox",
                Some(Agent::Browser(Family::Safari)) => "browser_safari",
                Some(Agent::Browser(_)) => "browser_other",
                Some(Agent::Crawler) => "crawler",
                Some(Agent::Tool) => "tool",
                Some(Agent::Empty) => "none",
                Some(Agent::Other) => "other",
            },
            ja4: request.ja4.map(|ja4| ja4.to_ascii()),
            // Apps send none.
            referer: match request.referer().filter(|_| agent != Some(Agent::Other)) {
                None => "",
                Some(Referer::NotSent) => "none",
                Some(Referer::OtherSite) => "other_site",
                Some(Referer::SameSite) => "same_site",
            },
        }
    }

    /// In the order of [`CATEGORIES`]; empty where unknown.
    pub(crate) fn categories(&self) -> [&str; CATEGORIES.len()] {
        let part =
            |range| self.ja4.as_ref().and_then(|ja4| str::from_utf8(ja4.get::<std::ops::Range<usize>>(range)?).ok());
        [self.method, self.agent, part(8..10).unwrap_or_default(), part(11..23).unwrap_or_default(), self.referer]
    }
}

impl Serialize for Features {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        for ((name, _), value) in FLOATS.iter().zip(&self.floats).filter(|(_, value)| !value.is_nan()) {
            map.serialize_entry(name, value)?;
        }
        CATEGORIES.iter().zip(self.categories()).try_for_each(|(name, value)| map.serialize_entry(name, value))?;
        map.end()
    }
}
