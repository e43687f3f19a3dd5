use std::hash::Hash;
use std::net::IpAddr;

use serde::Serialize;
use serde::de::DeserializeOwned;
use whorl_schemas::{Event, Ja4, Protocol};
use whorl_snapshot::internal::{Pairing, Source};

use super::{HashKey, Observation, ValueHash};

/// A way to group events: a key, and what each event adds to it.
pub trait Dimension {
    type Key: Copy + Eq + Hash + Serialize + DeserializeOwned;
    /// Marks its slices in a message. Tags below 16 belong to other records.
    const TAG: u8;

    /// `None` if the event has no key in this dimension.
    fn observe(event: &Event<'_>, digest: &Digest, key: &HashKey) -> Option<(Self::Key, Observation)>;
}

/// By TLS fingerprint, with values and facts in the order of the signals.
pub struct ByJa4;

impl Dimension for ByJa4 {
    type Key = Ja4;
    const TAG: u8 = 16;

    #[inline]
    fn observe(event: &Event<'_>, digest: &Digest, _: &HashKey) -> Option<(Ja4, Observation)> {
        let facts = [
            event.protocol.map(|protocol| matches!(protocol, Protocol::Http2 | Protocol::Http3)),
            event.ua.as_ref().map(|_| digest.family.is_some()),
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

/// By fingerprint and the browser that its agent claims to be. Its one value is the client's network, so that one loud
/// client cannot make its own pairing look usual.
pub struct ByPairing;

impl Dimension for ByPairing {
    type Key = Pairing;
    const TAG: u8 = 17;

    #[inline]
    fn observe(event: &Event<'_>, digest: &Digest, key: &HashKey) -> Option<(Pairing, Observation)> {
        let pairing = (event.ja4, digest.family?);
        let network = key.hash(&Source::network(event.ip?).0.to_le_bytes());
        Some((pairing, Observation { values: [Some(network), None, None], facts: [None; 6], weight: 1 }))
    }
}

/// By client address or, with `NETWORK`, by its network. Its values are the fingerprint and the path.
pub struct BySource<const NETWORK: bool>;
pub type ByAddress = BySource<false>;
pub type ByNetwork = BySource<true>;

impl<const NETWORK: bool> Dimension for BySource<NETWORK> {
    type Key = Source;
    const TAG: u8 = 18 + NETWORK as u8;

    #[inline]
    fn observe(event: &Event<'_>, digest: &Digest, key: &HashKey) -> Option<(Source, Observation)> {
        let source = if NETWORK { Source::network(event.ip?) } else { Source::address(event.ip?) };
        let (ja4, observation) = ByJa4::observe(event, digest, key)?;
        Some((source, Observation { values: [Some(key.hash(&ja4.to_packed())), None, digest.path], ..observation }))
    }
}

/// The costly things about an event, worked out once for all dimensions.
#[derive(Clone, Copy, Debug)]
pub struct Digest {
    pub ip: Option<ValueHash>,
    pub ua: Option<ValueHash>,
    pub path: Option<ValueHash>,
    /// The number of the browser that the agent claims to be.
    pub family: Option<u8>,
}

pub struct Digester {
    key: HashKey,
    /// Classifying an agent costs more than all the rest, and most agents recur.
    /// An entry is an agent's hash, with its lowest byte, which the entry's place tells anyway, replaced by its family.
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
        let (ua, family) = event.ua.as_ref().map(|ua| self.agent(ua)).unzip();
        Digest { ip, ua, path, family: family.flatten() }
    }

    #[inline]
    fn agent(&mut self, ua: &str) -> (ValueHash, Option<u8>) {
        let hash = self.key.hash(ua.as_bytes());
        let cached = &mut self.agents[hash.bits() as usize % Self::CACHE_PLACES];
        let mut entry = cached[usize::from(cached[0] >> 8 != hash.bits() >> 8)];
        if entry >> 8 != hash.bits() >> 8 {
            entry = hash.bits() & !0xff | whorl_agents::classify(ua).family().map_or(0, |family| family as u64 + 1);
            *cached = [entry, cached[0]];
        }
        (hash, (entry as u8).checked_sub(1))
    }
}
