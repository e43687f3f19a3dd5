//! Which certificate each name gets. A shelf never changes: a new one takes its place.

use std::iter;
use std::sync::Arc;

use foldhash::HashMap;
use rustls::sign::CertifiedKey;
use whorl_schemas::Timestamp;

use super::{Certificate, Managed, Stock, Supply};

#[derive(Default)]
pub(super) struct Shelf {
    /// By the names that the certificates are for.
    fitting: Names<Candidate>,
    /// By the hosts of their sites, for a host that no certificate is for.
    assigned: Names<Arc<CertifiedKey>>,
    /// The names that wait for ACME.
    awaited: HashMap<String, Arc<Managed>>,
    default: Option<Arc<CertifiedKey>>,
}

struct Names<T> {
    exact: HashMap<String, T>,
    /// Without their `*.`.
    wildcards: HashMap<String, T>,
}

struct Candidate {
    rank: Rank,
    key: Arc<CertifiedKey>,
}

/// Of two certificates for a name, the lesser is chosen.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    has_expired: bool,
    claim: Claim,
    position: usize,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Claim {
    ExactHost,
    WildcardHost,
    Fits,
}

impl Shelf {
    /// `held` is what each of the stock's entries has.
    pub(super) fn new(stock: &Stock, held: &[Option<Arc<Certificate>>], now: Timestamp) -> Self {
        let mut shelf = Self::default();
        let of_sites = stock.entries.iter().zip(held).filter_map(|(entry, it)| Some((&entry.hosts[..], it.as_ref()?)));
        let spares = stock.spares.iter().map(|spare| (&[][..], spare));
        for (position, (hosts, certificate)) in of_sites.chain(spares).enumerate() {
            let rank = |claim| Rank { has_expired: certificate.has_expired(now), claim, position };
            for host in hosts {
                let (hosts, name) = shelf.assigned.place_of(host);
                hosts.insert(name.into(), Arc::clone(&certificate.key));
                if certificate.covers(host) {
                    let claim = if host.starts_with('*') { Claim::WildcardHost } else { Claim::ExactHost };
                    shelf.offer(host, rank(claim), certificate);
                }
            }
            certificate.names.iter().for_each(|name| shelf.offer(name, rank(Claim::Fits), certificate));
        }
        for (entry, certificate) in stock.entries.iter().zip(held) {
            if let Supply::Acme(managed) = &entry.supply
                && certificate.as_ref().is_none_or(|it| it.has_expired(now))
            {
                shelf.awaited.extend(managed.names.iter().map(|name| (name.clone(), Arc::clone(managed))));
            }
        }
        // Even the self-signed one lets a validation through that a CDN or a redirect has turned to HTTPS.
        let default = held[..stock.default_entries].iter().flatten().next();
        shelf.default = default.map(|it| Arc::clone(&it.key)).or_else(|| stock.self_signed.clone());
        shelf
    }

    /// rustls gives the name in lower case.
    pub(super) fn choose(&self, name: Option<&str>) -> Option<Arc<CertifiedKey>> {
        let for_name = name.map(|name| name.trim_end_matches('.')).and_then(|name| {
            if let Some(managed) = self.awaited.get(name) {
                managed.note_visitor();
            }
            self.best_fit(name).map(|candidate| &candidate.key).or_else(|| {
                let mut ancestors = iter::successors(parent_of(name), |name| parent_of(name));
                self.assigned.exact.get(name).or_else(|| ancestors.find_map(|it| self.assigned.wildcards.get(it)))
            })
        });
        for_name.or(self.default.as_ref()).cloned()
    }

    pub(super) fn has_valid_one_for(&self, name: &str) -> bool {
        self.best_fit(name).is_some_and(|candidate| !candidate.rank.has_expired)
    }

    fn best_fit(&self, name: &str) -> Option<&Candidate> {
        let wildcard = parent_of(name).and_then(|parent| self.fitting.wildcards.get(parent));
        self.fitting.exact.get(name).into_iter().chain(wildcard).min_by_key(|candidate| candidate.rank)
    }

    fn offer(&mut self, name: &str, rank: Rank, certificate: &Certificate) {
        let (candidates, name) = self.fitting.place_of(name);
        if candidates.get(name).is_none_or(|other| rank < other.rank) {
            candidates.insert(name.into(), Candidate { rank, key: Arc::clone(&certificate.key) });
        }
    }
}

impl<T> Names<T> {
    fn place_of<'a>(&mut self, name: &'a str) -> (&mut HashMap<String, T>, &'a str) {
        match name.strip_prefix("*.") {
            Some(parent) => (&mut self.wildcards, parent),
            None => (&mut self.exact, name),
        }
    }
}

impl<T> Default for Names<T> {
    fn default() -> Self {
        Self { exact: HashMap::default(), wildcards: HashMap::default() }
    }
}

fn parent_of(name: &str) -> Option<&str> {
    Some(name.split_once('.')?.1)
}
