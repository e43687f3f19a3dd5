//! One edge's protection: what it is told of requests, and what it remembers.

use std::collections::VecDeque;
use std::hash::{BuildHasher, RandomState};
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use whorl_agents::{Agent, RecentAgents, classify};
use whorl_schemas::{PageGroup, ProtectMode, Request, Timestamp};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::answers::Unsettled;
use crate::clients::{Clients, ShownPass};
use crate::group::Group;
use crate::rule_counts::RuleCounts;
use crate::shape::{OTHER_PAGES, Shapes, Target, trunk};
use crate::site::Sites;
use crate::visit::{Audience, Visit, is_prefetch, opens_document};

#[derive(Clone, Copy, Debug, Default)]
pub struct Config {
    /// The edge's own flag, if it was given.
    pub mode: Option<ProtectMode>,
    /// In requests a second, without assets.
    pub origin_capacity: Option<f64>,
    /// Whether the types of the origin's answers go unseen, as in a sidecar or a log.
    pub is_blind: bool,
}

/// What a challenge was set for: a rule, or a group. It has the same number on every edge.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Subject(pub u64);

impl Subject {
    pub(crate) fn of_rule(name: &str) -> Self {
        Self(xxh3_64_with_seed(name.as_bytes(), 0))
    }

    pub(crate) fn of_group(host: &str, shape: &str) -> Self {
        Self(xxh3_64_with_seed(shape.as_bytes(), xxh3_64_with_seed(host.as_bytes(), 1)))
    }
}

/// Each request goes through [`Self::arrive`], [`Self::decide`] and [`Self::answered`]. Call [`Self::tick`] each second.
#[derive(Debug)]
pub struct Protection {
    pub(crate) config: Config,
    /// The mode of a hub that was started with one.
    pub(crate) hubs_mode: Option<ProtectMode>,
    pub(crate) pooled_at: Timestamp,
    /// The last time that a raided group was protected, which a rule alone can bring about.
    pub(crate) enforced_at: Timestamp,
    pub(crate) sites: Sites,
    pub(crate) clients: Clients,
    pub(crate) rules: RuleCounts,
    /// The groups in which newcomers have been challenged.
    pub(crate) challenged: foldhash::HashMap<Subject, (Arc<str>, Arc<str>)>,
    pub(crate) at_origin: usize,
    pub(crate) unsettled: VecDeque<Unsettled>,
    last_tick: Option<Timestamp>,
    seed: u64,
    agents: RecentAgents<Agent>,
    pub(crate) buffer: String,
}

impl Protection {
    pub fn new(config: Config) -> Self {
        Self {
            config,
            hubs_mode: None,
            pooled_at: Timestamp::default(),
            enforced_at: Timestamp::default(),
            sites: Sites::new(),
            clients: Clients::default(),
            rules: RuleCounts::default(),
            challenged: foldhash::HashMap::default(),
            at_origin: 0,
            unsettled: VecDeque::new(),
            last_tick: None,
            seed: RandomState::new().hash_one(0),
            agents: RecentAgents::default(),
            buffer: String::new(),
        }
    }

    /// Changes [`Config::mode`] and [`Config::origin_capacity`].
    pub fn reconfigure(&mut self, mode: Option<ProtectMode>, origin_capacity: Option<f64>) {
        self.config = Config { mode, origin_capacity, ..self.config };
    }

    /// Whoever has turned protection off, on the edge or on the hub, counts on it whatever the rules say.
    pub(crate) fn mode(&self, by_rule: Option<ProtectMode>, hubs_switch: Option<ProtectMode>) -> ProtectMode {
        if [self.config.mode, hubs_switch].contains(&Some(ProtectMode::Off)) {
            return ProtectMode::Off;
        }
        by_rule.or(hubs_switch).or(self.config.mode).or(self.hubs_mode).unwrap_or_default()
    }

    /// Finds the request's group, and the state of its pass. It counts nothing yet.
    pub fn arrive(&mut self, request: &Request<'_>, shown: Option<ShownPass>, now: Timestamp) -> Visit {
        let hash = |text: Option<&str>, seed| xxh3_64_with_seed(text.unwrap_or_default().as_bytes(), seed);
        let address = xxh3_64_with_seed(&request.ip.map_or(0, address_bits).to_le_bytes(), self.seed);
        let target = Target {
            path: request.path.unwrap_or("/"),
            query: request.query.unwrap_or_default(),
            is_post: !matches!(request.method, None | Some("GET" | "HEAD" | "OPTIONS")),
        };
        let host = self.sites.name_for(request.host.unwrap_or_default(), &mut self.buffer);
        let url = hash(request.query, hash(request.path, hash(Some(&host), self.seed ^ u64::from(target.is_post))));
        let variant = hash(request.header("accept"), url);
        let agent = request.ua.map(|ua| self.agents.get_or(ua, || classify(ua)));
        let (audience, is_browser) = Audience::of(request, agent);

        let site = self.sites.by_host.get(&host);
        let is_for_programs = match site {
            Some(site) => site.shapes.write(target, &mut self.buffer),
            None => Shapes::default().write(target, &mut self.buffer),
        };
        let own = site.and_then(|site| site.groups.get_key_value(self.buffer.as_str()));
        // A forge shows `.js` files on pages. Until an answer tells, one that is opened in a tab is like the pages beside it.
        let is_opened = audience == Audience::Browser && opens_document(request);
        let is_unanswered = own.is_none_or(|(_, group)| group.gives_pages_to(audience).is_none());
        let beside = site.filter(|_| is_for_programs && is_opened && is_unanswered);
        let beside = beside.and_then(|site| site.groups.get_key_value(trunk(&self.buffer)));
        let beside = beside.filter(|(_, group)| group.attack.is_some());
        // What programs fetch is never taken for another shape's pages: git's first request must get through.
        let found = beside.or(own).or_else(|| site?.groups.get_key_value(OTHER_PAGES).filter(|_| !is_for_programs));
        let is_page = match found.and_then(|(_, group)| group.gives_pages_to(audience)) {
            _ if self.clients.spared_variants.get(variant).is_some() => false,
            _ if beside.is_some() => true,
            Some(gives_pages) if own.is_some() || audience != Audience::Browser => gives_pages,
            _ => audience == Audience::Browser && !is_for_programs,
        };
        let mut evidence = PageGroup::default();
        evidence.spared = !is_page
            && (is_for_programs
                || audience == Audience::DataClient
                || own.is_some_and(|(_, group)| !group.has_pages()));
        evidence.origin_suffers = site.is_some_and(|site| site.origin_suffers);
        if let Some((_, group)) = found {
            let minute = group.spans().minute;
            evidence.level = self.sites.level_of(&host, group);
            evidence.newcomers = minute.newcomers;
            evidence.follow_ratio = minute.follow_ratio();
        }
        let pass = shown.and_then(|shown| self.clients.check_pass(shown, address));
        Visit {
            now,
            client: hash(request.ua, address),
            address,
            url,
            variant,
            audience,
            is_browser,
            is_prefetch: is_prefetch(request),
            is_post: target.is_post,
            is_static: request.is_for_static_resource() && !is_opened,
            is_for_programs,
            is_page,
            shown: shown.filter(|_| pass.is_some()),
            pass,
            shape: found.map(|(shape, _)| Arc::clone(shape)),
            ungrouped: own.is_none().then(|| (target.path.into(), target.query.into())),
            host,
            evidence,
            forwarded: None,
        }
    }

    /// The challenge with this `id` has been passed, `time` after it was set. Only the first call counts.
    pub fn passed(&mut self, id: u64, subject: Subject, time: Duration) -> bool {
        if !self.clients.redeem(id) {
            return false;
        }
        let group = self.challenged.get(&subject).and_then(|(host, shape)| self.sites.group(host, shape));
        if let Some(counts) = group.map(|group| &mut group.fresh).or_else(|| self.rules.counts(subject)) {
            counts.passed += 1;
            counts.pass_ms += time.as_millis() as u64;
        }
        true
    }

    pub fn tick(&mut self, now: Timestamp) {
        self.settle_views(now);
        self.forget_stale_pool(now);
        let elapsed = now.since(self.last_tick.replace(now).unwrap_or(now));
        self.sites.advance(self.config.origin_capacity, elapsed, now);
        self.challenged.retain(|_, (host, shape)| self.sites.group(host, shape).is_some());
        self.rules.forget_idle(now);
    }

    pub(crate) fn group_of(&mut self, visit: &Visit) -> Option<&mut Group> {
        self.sites.group(&visit.host, visit.shape.as_deref()?)
    }
}

/// Devices change the lower half of an IPv6 address as they please.
fn address_bits(ip: IpAddr) -> u128 {
    match ip.to_canonical() {
        IpAddr::V4(ip) => ip.to_ipv6_mapped().to_bits(),
        IpAddr::V6(ip) => ip.to_bits() >> 64 << 64,
    }
}
