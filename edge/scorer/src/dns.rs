//! The names that reverse DNS has confirmed. A request only reads them, and leaves the lookups to another thread.

use std::collections::{BTreeMap, HashMap};
use std::net::IpAddr;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::sync::{Arc, PoisonError, RwLock};
use std::thread;
use std::time::{Duration, Instant};

#[cfg(feature = "dns")]
use crate::resolver::start as start_resolver;
use crate::{Dns, Error};

/// Anyone can claim to be a bot from ever new addresses, so both of these are bounded.
const MAX_WAITING: usize = 1024;
pub(crate) const MAX_ADDRESSES: usize = 50_000;

/// The confirmed names of each address that has any.
pub type CachedNames = BTreeMap<IpAddr, Vec<String>>;

pub(crate) type Cache = RwLock<HashMap<IpAddr, Known>>;

#[derive(Clone)]
pub(crate) struct Known {
    /// Those that lead back to the address. `None` if no answer has come.
    pub(crate) hosts: Option<Vec<String>>,
    /// Those that do not. Whoever holds the address can make these up.
    pub(crate) unconfirmed: Vec<String>,
    pub(crate) is_pending: bool,
    pub(crate) until: Instant,
}

/// Its thread ends when it is dropped.
pub(crate) struct Names {
    cache: Arc<Cache>,
    wanted: SyncSender<IpAddr>,
}

impl Names {
    pub(crate) fn start(dns: Dns) -> Result<Option<Self>, Error> {
        if dns == Dns::Off {
            return Ok(None);
        }
        let cache = Arc::<Cache>::default();
        let (wanted, queue) = sync_channel(MAX_WAITING);
        start_resolver(dns, Arc::clone(&cache), queue)?;
        Ok(Some(Self { cache, wanted }))
    }

    /// Whether one of the address's names `fits`. `None` if they are not known yet; a later request will find them.
    pub(crate) fn any_of(&self, ip: IpAddr, fits: impl Fn(&str) -> bool) -> Option<bool> {
        let cache = self.cache.read().unwrap_or_else(PoisonError::into_inner);
        let known = cache.get(&ip);
        if known.is_none_or(|known| known.until < Instant::now()) {
            let _ = self.wanted.try_send(ip);
        }
        Some(known?.hosts.as_ref()?.iter().any(|host| fits(host)))
    }

    /// Whether a name that `fits` is claimed for the address, but does not lead back to it.
    pub(crate) fn any_unconfirmed(&self, ip: IpAddr, fits: impl Fn(&str) -> bool) -> bool {
        let cache = self.cache.read().unwrap_or_else(PoisonError::into_inner);
        cache.get(&ip).is_some_and(|known| known.unconfirmed.iter().any(|host| fits(host)))
    }

    /// Whether a lookup of `ip` has ended, one way or the other.
    pub(crate) fn is_settled(&self, ip: IpAddr) -> bool {
        self.cache.read().unwrap_or_else(PoisonError::into_inner).get(&ip).is_some_and(|it| !it.is_pending)
    }

    pub(crate) fn wait_for(&self, ip: IpAddr) {
        while !self.is_settled(ip) && self.wanted.send(ip).is_ok() {
            thread::sleep(Duration::from_millis(2));
        }
    }

    pub(crate) fn cached(&self) -> CachedNames {
        let cache = self.cache.read().unwrap_or_else(PoisonError::into_inner);
        let named = cache.iter().filter_map(|(ip, known)| Some((*ip, known.hosts.clone()?)));
        named.filter(|(_, hosts)| !hosts.is_empty()).collect()
    }

    /// They serve at once, and each is looked up again when it is first used.
    pub(crate) fn restore(&self, cached: CachedNames) {
        let mut cache = self.cache.write().unwrap_or_else(PoisonError::into_inner);
        for (ip, hosts) in cached.into_iter().take(MAX_ADDRESSES) {
            let known = Known { hosts: Some(hosts), unconfirmed: Vec::new(), is_pending: false, until: Instant::now() };
            cache.entry(ip).or_insert(known);
        }
    }
}

#[cfg(not(feature = "dns"))]
fn start_resolver(_: Dns, _: Arc<Cache>, _: std::sync::mpsc::Receiver<IpAddr>) -> Result<(), Error> {
    Err(Error("DNS: this program was built without the `dns` feature of whorl-scorer".into()))
}
