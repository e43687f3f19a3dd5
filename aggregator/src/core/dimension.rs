use std::hash::Hash;
use std::net::IpAddr;

use serde::Serialize;
use serde::de::DeserializeOwned;
use whorl_schemas::{Event, Ja4, Protocol};

use super::{HashKey, Observation, ValueHash};

/// A way to group events: a key, and what each event adds to it.
pub trait Dimension {
    type Key: Copy + Eq + Hash + Serialize + DeserializeOwned;
    /// Marks its slices in a message. Tags below 16 belong to other records.
    const TAG: u8;

    /// `None` if the event has no key in this dimension.
    fn observe(event: &Event<'_>, digest: &Digest) -> Option<(Self::Key, Observation)>;
}

/// By TLS fingerprint, with values and facts in the order of the signals.
pub struct ByJa4;

impl Dimension for ByJa4 {
    type Key = Ja4;
    const TAG: u8 = 16;

    #[inline]
    fn observe(event: &Event<'_>, digest: &Digest) -> Option<(Ja4, Observation)> {
        let facts = [
            event.protocol.map(|protocol| matches!(protocol, Protocol::Http2 | Protocol::Http3)),
            digest.is_browser,
            event.cacheable,
            event.heuristic,
            event.method.as_ref().map(|method| method.trim_ascii().eq_ignore_ascii_case("POST")),
            event.status.map(|status| status >= 400),
        ];
        Some((
            event.ja4,
            Observation { values: [digest.ip, digest.ua, digest.path], facts, weight: event.weight.get() },
        ))
    }
}

/// The costly things about an event, worked out once for all dimensions.
#[derive(Clone, Copy, Debug)]
pub struct Digest {
    pub ip: Option<ValueHash>,
    pub ua: Option<ValueHash>,
    pub path: Option<ValueHash>,
    pub is_browser: Option<bool>,
}

pub struct Digester {
    key: HashKey,
    /// Classifying an agent costs more than all the rest, and most agents recur.
    /// An entry is an agent's hash, with its lowest bit, which the entry's place tells anyway, replaced by the class.
    /// Each place has two, so that two common agents do not keep evicting each other.
    agents: Vec<[u64; 2]>,
}

impl Digester {
    const CACHE_PLACES: usize = 1 << 14;

    pub fn new(key: HashKey) -> Self {
        Self { key, agents: vec![[0; 2]; Self::CACHE_PLACES] }
    }

    pub fn key(&self) -> &HashKey {
        &self.key
    }

    #[inline]
    pub fn digest(&mut self, event: &Event<'_>) -> Digest {
        let ip = event.ip.map(|ip| match ip {
            IpAddr::V4(ip) => self.key.hash(&ip.to_ipv6_mapped().octets()),
            IpAddr::V6(ip) => self.key.hash(&ip.octets()),
        });
        let path = event.path.as_ref().map(|path| self.key.hash(path.as_bytes()));
        let (ua, is_browser) = event.ua.as_ref().map(|ua| self.agent(ua)).unzip();
        Digest { ip, ua, path, is_browser }
    }

    #[inline]
    fn agent(&mut self, ua: &str) -> (ValueHash, bool) {
        let hash = self.key.hash(ua.as_bytes());
        let cached = &mut self.agents[hash.bits() as usize % Self::CACHE_PLACES];
        let mut entry = cached[usize::from(cached[0] >> 1 != hash.bits() >> 1)];
        if entry >> 1 != hash.bits() >> 1 {
            entry = hash.bits() & !1 | u64::from(whorl_agents::classify(ua).is_browser());
            *cached = [entry, cached[0]];
        }
        (hash, entry & 1 == 1)
    }
}
