//! The clients behind each fingerprint of the workload, and what they ask for.

use std::net::IpAddr;

use fastrand::Rng;

use super::popularity::Key;
use crate::{Actor, Request};
use whorl_demo::parts::agents;
use whorl_demo::parts::browser::Browser;
use whorl_demo::parts::ja4::{self, CHROMIUM, GECKO, WEBKIT};
use whorl_demo::parts::network::Origin;
use whorl_demo::parts::random::{Draw, derive, stream};
use whorl_demo::parts::shop::{Exchange, PRODUCTS};

const REQUESTS_PER_CLIENT: u64 = 6;
const AGENTS_PER_FAMILY: u32 = 8_192;

#[derive(Clone, Copy, PartialEq)]
enum Family {
    Chromium,
    Gecko,
    WebKit,
    Crawler,
    Library,
}

/// The most popular fingerprints, in order.
const LEADERS: [(&str, Family); 8] = [
    (CHROMIUM.full, Family::Chromium),
    (WEBKIT.full, Family::WebKit),
    (CHROMIUM.quic, Family::Chromium),
    (CHROMIUM.resumed, Family::Chromium),
    (GECKO.full, Family::Gecko),
    (WEBKIT.quic, Family::WebKit),
    (CHROMIUM.websocket, Family::Chromium),
    (GECKO.resumed, Family::Gecko),
];

const FAMILY_SHARES: [(u32, Family); 5] =
    [(30, Family::Chromium), (6, Family::Gecko), (10, Family::WebKit), (10, Family::Crawler), (44, Family::Library)];

/// A request before it is put into text, for benchmarks that need hundreds of millions. Its fields are [`Request`]'s.
#[allow(missing_docs)]
pub struct Drawn<'a> {
    pub ts: i64,
    pub ja4: String,
    pub ip: IpAddr,
    pub ua: &'a str,
    pub path: String,
    pub protocol: &'static str,
    pub method: &'static str,
    pub status: u16,
    pub cacheable: bool,
    pub heuristic: bool,
    is_browser: bool,
    actor: Actor,
}

impl From<Drawn<'_>> for Request {
    fn from(it: Drawn<'_>) -> Self {
        Self {
            ip: Some(it.ip.to_string()),
            ua: Some(it.ua.into()),
            path: Some(it.path),
            protocol: Some(it.protocol.into()),
            method: Some(it.method.into()),
            status: Some(it.status),
            cacheable: Some(it.cacheable),
            heuristic: Some(it.heuristic),
            is_browser: Some(it.is_browser),
            ..Self::new(it.ts, it.ja4, it.actor)
        }
    }
}

pub(super) struct Population {
    ja4_seed: u64,
    clients_seed: u64,
    /// Indexed by [`Family`]. Made once, since formatting an agent costs more than the rest of a request.
    agents: [Vec<String>; 5],
}

impl Population {
    pub(super) fn new(seed: u64) -> Self {
        let mut rng = stream(seed, 0);
        let families = [Family::Chromium, Family::Gecko, Family::WebKit, Family::Crawler, Family::Library];
        let agents = families.map(|family| (0..AGENTS_PER_FAMILY).map(|_| family.agent(&mut rng)).collect());
        Self { ja4_seed: derive(seed, 1), clients_seed: derive(seed, 2), agents }
    }

    pub(super) fn draw(&self, ts: i64, key: Key, rng: &mut Rng) -> Drawn<'_> {
        let mut traits = stream(self.clients_seed, key.number);
        let (ja4, family) = match key.rank().and_then(|rank| LEADERS.get(usize::try_from(rank).ok()?)) {
            Some(&(ja4, family)) => (ja4.into(), family),
            None => (ja4::made_up(self.ja4_seed, key.number), traits.weighted(&FAMILY_SHARES)),
        };
        let mut client = stream(traits.u64(..), rng.u64(..=key.requests / REQUESTS_PER_CLIENT));
        let agent = &self.agents[family as usize][client.skewed(AGENTS_PER_FAMILY) as usize];
        let exchange = family.ask(rng);
        let actor = if key.rank().is_some() { family.actor() } else { Actor::Tail };
        Drawn {
            ts,
            ip: Origin::anywhere(&mut client).ip,
            ua: agent,
            path: exchange.path,
            protocol: ja4::protocol(&ja4),
            method: exchange.method,
            status: exchange.status,
            cacheable: exchange.cacheable,
            heuristic: rng.percent(if family == Family::Library { 30 } else { 1 }),
            is_browser: family.actor() == Actor::Person,
            ja4,
            actor,
        }
    }
}

impl Family {
    fn actor(self) -> Actor {
        match self {
            Self::Chromium | Self::Gecko | Self::WebKit => Actor::Person,
            Self::Crawler => Actor::Crawler,
            Self::Library => Actor::Tool,
        }
    }

    fn agent(self, rng: &mut Rng) -> String {
        let browsers: &[_] = match self {
            Self::Chromium => &[(5, Browser::Chrome), (4, Browser::ChromeMobile), (1, Browser::Edge)],
            Self::Gecko => &[(4, Browser::Firefox), (1, Browser::FirefoxMobile)],
            Self::WebKit => &[(1, Browser::Safari), (3, Browser::SafariMobile)],
            Self::Crawler => return rng.pick(&agents::CRAWLERS).into(),
            Self::Library => return agents::library(rng),
        };
        rng.weighted(browsers).varied_agent(rng)
    }

    fn ask(self, rng: &mut Rng) -> Exchange {
        match (self, rng.u32(..100)) {
            (Self::Crawler, _) | (Self::Library, 0..35) => Exchange::product(rng.u32(..PRODUCTS)),
            (Self::Library, 35..80) => Exchange::stock(rng),
            (Self::Library, 80..90) => Exchange::probe(rng),
            (Self::Library, _) => Exchange::login(rng.percent(20)),
            (_, 0..25) => Exchange::browse(rng),
            (_, 25..45) => Exchange::bundle(rng),
            (_, 45..88) => Exchange::image(rng),
            (_, 88..95) => Exchange::stock(rng),
            (_, 95..99) => Exchange::api("POST", "/api/cart"),
            _ => Exchange::login(rng.percent(88)),
        }
    }
}
