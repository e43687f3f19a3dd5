//! One edge's protection: what it is told of requests, and what it remembers.

use std::collections::VecDeque;
use std::hash::{BuildHasher, RandomState};
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use whorl_schemas::{PageGroup, ProtectMode, Request, Timestamp};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::clients::{Clients, ShownPass};
use crate::group::Group;
use crate::rule_counts::RuleCounts;
use crate::shape::{OTHER_PAGES, Target};
use crate::site::Sites;
use crate::visit::{Answer, Audience, Content, Forwarded, Traffic, Visit, is_prefetch};

/// How long a browser has to follow through. One that is later is made up for when it comes.
const SETTLE: Duration = Duration::from_secs(3);
const MAX_UNSETTLED: usize = 200_000;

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
    pub(crate) sites: Sites,
    pub(crate) clients: Clients,
    pub(crate) rules: RuleCounts,
    /// The groups in which newcomers have been challenged.
    pub(crate) challenged: foldhash::HashMap<Subject, (Arc<str>, Arc<str>)>,
    pub(crate) at_origin: usize,
    unsettled: VecDeque<Unsettled>,
    last_tick: Option<Timestamp>,
    seed: u64,
    buffer: String,
}

/// A newcomer's page view, which waits to be followed through.
#[derive(Debug)]
struct Unsettled {
    at: Timestamp,
    client: u64,
    host: Arc<str>,
    shape: Arc<str>,
    is_rare: bool,
    has_pass: bool,
}

impl Protection {
    pub fn new(config: Config) -> Self {
        Self {
            config,
            hubs_mode: None,
            pooled_at: Timestamp::default(),
            sites: Sites::new(),
            clients: Clients::default(),
            rules: RuleCounts::default(),
            challenged: foldhash::HashMap::default(),
            at_origin: 0,
            unsettled: VecDeque::new(),
            last_tick: None,
            seed: RandomState::new().hash_one(0),
            buffer: String::new(),
        }
    }

    /// The mode for requests that no rule gives one. An edge that was told `off` keeps to that.
    pub fn mode(&self, hubs_switch: Option<ProtectMode>) -> ProtectMode {
        let refusal = self.config.mode.filter(|mode| *mode == ProtectMode::Off);
        refusal.or(hubs_switch).or(self.config.mode).or(self.hubs_mode).unwrap_or_default()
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
        let (audience, is_browser) = Audience::of(request);

        let site = self.sites.by_host.get(&host);
        let is_for_programs = match site {
            Some(site) => site.shapes.write(target, &mut self.buffer),
            None => crate::shape::Shapes::default().write(target, &mut self.buffer),
        };
        let own = site.and_then(|site| site.groups.get_key_value(self.buffer.as_str()));
        // What programs fetch is never taken for another shape's pages: git's first request must get through.
        let found = own.or_else(|| site?.groups.get_key_value(OTHER_PAGES).filter(|_| !is_for_programs));
        let is_page = match found.and_then(|(_, group)| group.gives_pages_to(audience)) {
            _ if self.clients.spared_variants.get(variant).is_some() => false,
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
            is_static: request.is_for_static_resource(),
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

    /// Must be called for every visit that was forwarded, whether or not an answer came.
    pub fn answered(&mut self, mut visit: Visit, mut answer: Answer, now: Timestamp) {
        let Some(forwarded) = visit.forwarded else { return };
        self.at_origin = self.at_origin.saturating_sub(1);
        if self.config.is_blind {
            answer.status = answer.status.or(Some(200));
            let is_page = visit.is_page && (!visit.is_post || visit.audience == Audience::Browser);
            answer.content = if is_page { Content::Page } else { Content::Other };
        }
        let is_success = matches!(answer.status, Some(200..300));
        let is_error = matches!(answer.status, Some(500 | 502..=504));
        let is_page = matches!(answer.content, Content::Page | Content::SealedPage);
        if visit.ungrouped.is_some() {
            self.find_group(&mut visit, forwarded, is_success || is_error);
            if let Some(shape) = visit.shape.as_deref().filter(|_| is_page && is_success && visit.is_for_programs) {
                self.sites.join_raid_on_its_kind(&visit.host, shape, now);
            }
        }
        if is_success && !self.config.is_blind {
            self.learn_kind(&visit, is_page);
        }
        if forwarded.took_allowance
            && answer.content == Content::Other
            && let Some(site) = self.sites.by_host.get_mut(&visit.host)
        {
            site.allowance.give_back();
        }
        if let Some(group) = self.group_of(&visit) {
            if let Some(time) = answer.time {
                group.count_time(time, answer.status.map(|_| is_error), forwarded.is_alone, now);
            }
            let is_served = answer.status.is_some() && !is_error;
            group.fresh.served_pages += u64::from(is_served && forwarded.traffic == Traffic::Page);
            group.fresh.served_spared += u64::from(is_served && forwarded.traffic == Traffic::Spared);
        }

        let is_asset = match self.config.is_blind {
            true => visit.is_static,
            false => answer.content == Content::Other && is_success || answer.status == Some(304) && !visit.is_page,
        };
        let is_view = is_success || matches!(answer.status, Some(404 | 410)) && visit.is_page;
        if is_asset && visit.is_browser && !visit.is_prefetch {
            self.follow_through(&visit, None);
        } else if answer.content == Content::Page && is_view && visit.audience == Audience::Browser {
            self.count_view(&visit, forwarded, now);
        }
    }

    /// A browser has fetched the beacon. `page` is the request that it claims to have made before, by its `Referer`.
    pub fn beacon(&mut self, page: &Request<'_>, now: Timestamp) {
        let visit = self.arrive(page, None, now);
        let shape = visit.shape.clone().filter(|_| page.path.is_some());
        self.follow_through(&visit, shape.as_deref());
        // Only a page carries the beacon, which is all that a sidecar learns of the origin's answers.
        if self.config.is_blind
            && !visit.is_for_programs
            && self.clients.since_view(visit.client, now).is_some()
            && let Some(group) = shape.and_then(|shape| self.sites.group(&visit.host, &shape))
        {
            group.learn_kind(Audience::Tool, true);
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
        while let Some(view) = self
            .unsettled
            .pop_front_if(|view| now.as_millis().abs_diff(view.at.as_millis()) >= SETTLE.as_millis() as u64)
        {
            let has_followed = self.clients.follower_since(view.client, now).is_some();
            let Some(group) = self.sites.group(&view.host, &view.shape) else { continue };
            group.fresh.newcomers += 1;
            group.fresh.followed += u64::from(has_followed);
            group.fresh.rare_strays += u64::from(!has_followed && view.is_rare);
            group.fresh.strays_with_pass += u64::from(!has_followed && view.has_pass);
        }
        self.forget_stale_pool(now);
        let elapsed = now.since(self.last_tick.replace(now).unwrap_or(now));
        self.sites.advance(self.config.origin_capacity, elapsed, now);
        self.challenged.retain(|_, (host, shape)| self.sites.group(host, shape).is_some());
        self.rules.forget_idle(now);
    }

    pub(crate) fn group_of(&mut self, visit: &Visit) -> Option<&mut Group> {
        self.sites.group(&visit.host, visit.shape.as_deref()?)
    }

    /// Gives a group to a visit that had none. A path that the origin lacks counts among its site's other pages.
    pub(crate) fn find_group(&mut self, visit: &mut Visit, forwarded: Forwarded, exists: bool) {
        let Some((path, query)) = visit.ungrouped.take() else { return };
        let Some(site) = self.sites.site_or_new(&visit.host, visit.now) else { return };
        if exists {
            site.shapes.learn(Target { path: &path, query: &query, is_post: visit.is_post }, &mut self.buffer);
        }
        visit.shape = self.sites.add_group(&visit.host, if exists { &self.buffer } else { OTHER_PAGES }, visit.now);
        if visit.evidence.level.is_none() {
            self.count_forwarded(visit, forwarded);
        }
    }

    fn learn_kind(&mut self, visit: &Visit, is_page: bool) {
        // A known exception says nothing of its group, or a swarm could hide behind one feed.
        let is_known_exception = !is_page && self.clients.spared_variants.get(visit.variant).is_some();
        let Some(group) = self.group_of(visit).filter(|_| !is_known_exception) else { return };
        group.learn_kind(visit.audience, is_page);
        if is_page {
            self.clients.spared_variants.remove(visit.variant);
        } else if group.has_pages() {
            self.clients.spared_variants.entry(visit.variant);
        }
    }

    fn count_view(&mut self, visit: &Visit, forwarded: Forwarded, now: Timestamp) {
        // A page that is fetched ahead may never be shown.
        if visit.is_prefetch || forwarded.traffic == Traffic::Exempt {
            return;
        }
        self.clients.viewed(visit.client, now);
        let is_newcomer = self.clients.follower_since(visit.client, now).is_none();
        let Some(shape) = visit.shape.clone().filter(|_| is_newcomer) else { return };
        if self.unsettled.len() < MAX_UNSETTLED && self.clients.may_count(visit.client, now) {
            let host = Arc::clone(&visit.host);
            let has_pass = visit.pass.is_some();
            self.unsettled.push_back(Unsettled {
                at: now,
                client: visit.client,
                host,
                shape,
                is_rare: forwarded.is_rare,
                has_pass,
            });
        }
    }

    /// `shape` is that of the page, if the request names it.
    fn follow_through(&mut self, visit: &Visit, shape: Option<&str>) {
        let is_newcomer = self.clients.follower_since(visit.client, visit.now).is_none();
        let since_view = self.clients.since_view(visit.client, visit.now);
        if since_view.is_some() {
            self.clients.followed(visit.client, visit.now);
        }
        // Its page has been counted as a stray's: here, since it is late, or at the edge that served it.
        let is_owed = since_view.is_none_or(|since| since > SETTLE + Duration::from_secs(1));
        if let Some(shape) = shape.filter(|_| is_newcomer && is_owed)
            && self.clients.may_credit(visit.address, visit.now)
            && let Some(group) = self.sites.group(&visit.host, shape)
        {
            group.fresh.followed += 1;
        }
    }
}

/// Devices change the lower half of an IPv6 address as they please.
fn address_bits(ip: IpAddr) -> u128 {
    match ip.to_canonical() {
        IpAddr::V4(ip) => ip.to_ipv6_mapped().to_bits(),
        IpAddr::V6(ip) => ip.to_bits() >> 64 << 64,
    }
}
