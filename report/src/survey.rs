//! What has to be known of a log before any request in it is judged.

use std::net::IpAddr;

use foldhash::{HashMap, HashSet};
use whorl_networks::is_private;
use whorl_schemas::span::Span;
use whorl_scorer::Scorer;

use crate::Error;
use crate::claims::Claims;
use crate::conduct::hash;
use crate::log::{SortedLog, extended};
use crate::record::Record;
use crate::top::Top;

/// How web servers and load balancers name themselves when they call the site.
const OWN_AGENTS: [&str; 5] =
    ["(internal dummy connection)", "kube-probe/", "ELB-HealthChecker/", "GoogleHC/", "Envoy/HC"];
/// The start of an agent, and the end of a path that it asks for only on its own site.
const SELF_CALLS: [(&str, &str); 1] = [("WordPress/", "/wp-cron.php")];
const MAX_OWN_AGENTS: usize = 100;
/// Cloudflare, Fastly and Akamai.
const CDN_NETWORKS: [u32; 4] = [13335, 54113, 20940, 16625];
/// More private addresses than this are a network's own clients, and not its proxies.
const MAX_PROXIES: u64 = 32;
/// An address is shared if so many different browsers load assets through it.
const SHARED_BY_BROWSERS: u64 = 8;
/// A browser fetches a page's assets within this time.
const PAGE_LOAD_MILLIS: u64 = 10_000;
/// Fewer say nothing about how assets arrive.
const MIN_ASSETS: u64 = 20;
const MIN_STYLES_AND_SCRIPTS: u64 = 5;
const MAX_REMEMBERED: usize = 200_000;

/// Why the addresses are probably not the clients' own.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Proxy {
    PrivateAddresses,
    CdnNetwork,
    SharedAddresses,
    ScatteredPageLoads,
}

#[derive(Default)]
pub(crate) struct Survey {
    pub(crate) requests: u64,
    pub(crate) untimed: u64,
    pub(crate) extent: Option<Span>,
    pub(crate) proxy: Option<Proxy>,
    /// Whether browsers get styles and scripts from this server. If not, it means nothing that a client fetches none.
    pub(crate) has_assets: bool,
    own_agents: HashSet<String>,
}

/// Signs of a proxy.
#[derive(Default)]
struct Signs {
    requests: u64,
    private_requests: u64,
    private_addresses: Top<IpAddr, 64>,
    cdn_requests: u64,
    /// The clients, by address and agent, that have fetched a page, and those that have loaded an asset.
    page_clients: Top<u64, MAX_REMEMBERED>,
    asset_clients: Top<u64, MAX_REMEMBERED>,
    /// When each agent last fetched a page, from any address.
    last_pages: HashMap<u64, u64>,
    /// Assets that came just after a page with the same agent, and those of them whose address fetched no page.
    following_assets: u64,
    scattered_assets: u64,
    assets: Top<IpAddr, MAX_REMEMBERED>,
    browsers: Top<IpAddr, MAX_REMEMBERED>,
}

impl Survey {
    pub(crate) fn of(log: &SortedLog, scorer: &Scorer) -> Result<Self, Error> {
        let mut survey = Self::default();
        let mut signs = Signs::default();
        let mut claims = Claims::new(scorer);
        let mut styles_and_scripts = 0;
        log.each(|record| {
            survey.requests += record.weight;
            survey.untimed += record.weight * u64::from(record.millis.is_none());
            survey.extent = extended(survey.extent, record.minute());
            let claim = claims.of(record.ua);
            let agent = record.ua.unwrap_or_default();
            if claim.is_browser() {
                let is_code = record.path.is_some_and(|path| path.ends_with(".css") || path.ends_with(".js"));
                styles_and_scripts += u64::from(is_code && record.loads_asset());
                signs.add_browser(record);
            } else if survey.own_agents.len() < MAX_OWN_AGENTS && is_own_call(record, agent) {
                survey.own_agents.insert(agent.into());
            }
            if !survey.own_agents.contains(agent) {
                signs.add(record);
            }
        })?;
        survey.has_assets = styles_and_scripts >= MIN_STYLES_AND_SCRIPTS;
        survey.proxy = signs.proxy();
        Ok(survey)
    }

    /// Whether the site, its server or its load balancer sent it.
    pub(crate) fn is_own(&self, record: &Record<'_>) -> bool {
        record.ua.is_some_and(|agent| self.own_agents.contains(agent))
            || self.proxy.is_none() && record.ip.is_some_and(|ip| ip.is_loopback())
    }
}

fn is_own_call(record: &Record<'_>, agent: &str) -> bool {
    let path = record.path.unwrap_or_default();
    let host = record.bare_host();
    let names_host = || agent.split("://").skip(1).any(|url| url.split(['/', ':', ')', ';', ' ']).next() == Some(host));
    OWN_AGENTS.iter().any(|own| agent.contains(own))
        || SELF_CALLS.iter().any(|(start, end)| agent.starts_with(start) && path.ends_with(end))
        || !host.is_empty() && names_host()
}

impl Signs {
    fn add(&mut self, record: &Record<'_>) {
        self.requests += 1;
        self.cdn_requests += u64::from(record.asn.is_some_and(|asn| CDN_NETWORKS.contains(&asn)));
        if let Some(ip) = record.ip.filter(|ip| is_private(*ip)) {
            self.private_requests += 1;
            self.private_addresses.add(&ip, 1);
        }
    }

    fn add_browser(&mut self, record: &Record<'_>) {
        let Some(source) = record.source() else { return };
        let client = hash((source, record.ua));
        let agent = hash(record.ua);
        let now = record.millis.unwrap_or(u64::MAX);
        if !record.is_asset {
            if self.last_pages.len() >= MAX_REMEMBERED {
                self.last_pages.clear();
            }
            self.page_clients.add(&client, 1);
            self.last_pages.insert(agent, now);
        } else if record.loads_asset() {
            self.assets.add(&source, 1);
            if self.asset_clients.add(&client, 1) == 1 {
                self.browsers.add(&source, 1);
            }
            // Once clients have been forgotten, an address may seem to have fetched no page though it has.
            let is_following = self.last_pages.get(&agent).is_some_and(|page| now - page <= PAGE_LOAD_MILLIS);
            if is_following && self.page_clients.is_exact() {
                self.following_assets += 1;
                self.scattered_assets += u64::from(self.page_clients.get(&client) == 0);
            }
        }
    }

    fn proxy(&self) -> Option<Proxy> {
        let assets = self.assets.ranked();
        let all: u64 = assets.iter().map(|(_, count)| count).sum();
        let is_shared = |address| self.browsers.get(address) >= SHARED_BY_BROWSERS;
        let shared: u64 = assets.iter().filter(|(address, _)| is_shared(*address)).map(|(_, count)| count).sum();
        if 2 * self.private_requests > self.requests && self.private_addresses.distinct() <= MAX_PROXIES {
            Some(Proxy::PrivateAddresses)
        } else if 2 * self.cdn_requests > self.requests {
            Some(Proxy::CdnNetwork)
        } else if all >= MIN_ASSETS && 2 * shared > all {
            Some(Proxy::SharedAddresses)
        } else if self.following_assets >= MIN_ASSETS && 2 * self.scattered_assets > self.following_assets {
            Some(Proxy::ScatteredPageLoads)
        } else {
            None
        }
    }
}
