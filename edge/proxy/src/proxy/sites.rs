//! The sites that the edge serves. A reload replaces them all at once, and a request keeps the one that it began with.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwap;
use tokio::runtime::Handle;

use super::balancer::{Balancer, MAX_UPSTREAMS, Member};
use super::health::{self, Probe, ProbeRequest};
use super::hosts::{HostPattern, Hosts};
use super::origin::{Origin, TlsClient};
use super::upstream::Upstream;
use crate::{Error, SiteContext};

pub struct SiteConfig {
    pub hosts: Vec<HostPattern>,
    /// Whether it also serves the hosts that no site names.
    pub is_default: bool,
    pub upstreams: Vec<Upstream>,
    /// A path that must answer 2xx or 3xx. With none, the origins of a pool must only take a connection.
    pub health_check: Option<String>,
    pub health_interval: Duration,
    pub upstream_timeout: Duration,
    pub max_body_bytes: u64,
    pub context: SiteContext,
}

/// The sites in use. Clones share them.
#[derive(Clone, Default)]
pub struct SiteTable(Arc<ArcSwap<Sites>>);

/// The sites of one configuration.
pub struct Sites {
    by_host: Hosts<Arc<Site>>,
    default: Option<Arc<Site>>,
    origins: HashMap<Upstream, Arc<Origin>>,
    members: HashMap<(Upstream, Option<Probe>), Arc<Member>>,
    tls: Option<TlsClient>,
}

pub(super) struct Site {
    pub(super) balancer: Balancer,
    pub(super) upstream_timeout: Duration,
    pub(super) max_body_bytes: u64,
    pub(super) context: SiteContext,
}

impl SiteTable {
    /// It changes nothing. An origin that is in use keeps its connections and its health.
    pub fn prepare(&self, configs: Vec<SiteConfig>) -> Result<Sites, Error> {
        let earlier = self.0.load();
        let mut sites = Sites { tls: earlier.tls.clone(), ..Sites::default() };
        for config in configs {
            if !(1..=MAX_UPSTREAMS).contains(&config.upstreams.len()) {
                return Err(Error(format!("a site needs from 1 to {MAX_UPSTREAMS} upstreams")));
            }
            let members = config.upstreams.iter().map(|it| sites.member(it, config.probe_for(it), &earlier));
            let site = Arc::new(Site {
                balancer: Balancer::new(members.collect::<Result<_, _>>()?),
                upstream_timeout: config.upstream_timeout,
                max_body_bytes: config.max_body_bytes,
                context: config.context,
            });
            config.hosts.iter().for_each(|host| sites.by_host.insert(host, Arc::clone(&site)));
            if config.is_default {
                sites.default = Some(site);
            }
        }
        Ok(sites)
    }

    /// Health checks run on `runtime`.
    pub fn commit(&self, sites: Sites, runtime: &Handle) {
        let sites = Arc::new(sites);
        let earlier = self.0.swap(Arc::clone(&sites));
        let added = sites.members.iter().filter(|(key, _)| !earlier.members.contains_key(key));
        added.for_each(|(_, member)| health::start(member, runtime));
    }

    /// Each origin that is checked, and why it is down if it is. They are in order.
    pub fn health(&self) -> Vec<(Arc<str>, Option<String>)> {
        let sites = self.0.load();
        let checked = sites.members.values().filter(|member| member.probe.is_some());
        let mut health: Vec<_> = checked.map(|member| (Arc::clone(&member.origin.name), member.trouble())).collect();
        // An origin that fails one site's check is listed as down.
        health.sort_by(|one, other| one.0.cmp(&other.0).then(other.1.cmp(&one.1)));
        health.dedup_by(|later, first| later.0 == first.0);
        health
    }

    /// Only the request's host counts, and never the name in its TLS handshake. So the rules that a request meets are
    /// always those of the site whose origin it reaches.
    pub(super) fn find(&self, host: &str) -> Option<Arc<Site>> {
        let sites = self.0.load();
        sites.by_host.find(host).or(sites.default.as_ref()).cloned()
    }
}

impl Default for Sites {
    fn default() -> Self {
        Self { by_host: Hosts::new(), default: None, origins: HashMap::new(), members: HashMap::new(), tls: None }
    }
}

impl Sites {
    fn member(&mut self, upstream: &Upstream, probe: Option<Probe>, earlier: &Self) -> Result<Arc<Member>, Error> {
        let origin = match self.origins.get(upstream).or(earlier.origins.get(upstream)) {
            Some(origin) => Arc::clone(origin),
            None => Arc::new(Origin::new(upstream.clone(), &mut self.tls)?),
        };
        self.origins.insert(upstream.clone(), Arc::clone(&origin));
        let key = (upstream.clone(), probe.clone());
        let kept = earlier.members.get(&key).cloned();
        let member =
            self.members.entry(key).or_insert_with(|| kept.unwrap_or_else(|| Member::new(origin, probe).into()));
        Ok(Arc::clone(member))
    }
}

impl SiteConfig {
    /// A lone origin gets every request whatever its health, so it is checked only if that is asked for.
    fn probe_for(&self, upstream: &Upstream) -> Option<Probe> {
        let host = self.hosts.iter().find(|host| !host.is_wildcard()).map_or(upstream.host(), HostPattern::as_str);
        let request = self.health_check.clone().map(|path| ProbeRequest { host: host.into(), path });
        (request.is_some() || self.upstreams.len() > 1).then_some(Probe { request, interval: self.health_interval })
    }
}
