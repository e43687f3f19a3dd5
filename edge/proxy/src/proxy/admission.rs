//! The caps on connections.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::net::{IpAddr, Ipv6Addr};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::Limits;
use crate::metrics::CONNECTIONS;

pub(super) struct Admission {
    limits: Limits,
    counts: Mutex<Counts>,
}

#[derive(Default)]
struct Counts {
    all: usize,
    by_address: HashMap<IpAddr, usize>,
}

/// Counts one connection against the limits, until it is dropped.
pub(super) struct Permit {
    admission: Arc<Admission>,
    address: Option<IpAddr>,
}

impl Admission {
    pub(super) fn new(limits: Limits) -> Arc<Self> {
        Arc::new(Self { limits, counts: Mutex::default() })
    }

    pub(super) fn enter(self: &Arc<Self>) -> Option<Permit> {
        let mut counts = self.counts();
        (counts.all < self.limits.max_connections).then(|| {
            counts.all += 1;
            CONNECTIONS.inc();
            Permit { admission: Arc::clone(self), address: None }
        })
    }

    fn counts(&self) -> MutexGuard<'_, Counts> {
        self.counts.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Permit {
    /// Behind a load balancer, the address is known only after the PROXY header. Says whether it is within its cap.
    pub(super) fn assign(&mut self, ip: IpAddr) -> bool {
        let address = match ip {
            IpAddr::V4(_) => ip,
            IpAddr::V6(ip) => Ipv6Addr::from_bits(ip.to_bits() >> 64 << 64).into(),
        };
        let mut counts = self.admission.counts();
        let count = counts.by_address.entry(address).or_default();
        *count += 1;
        self.address = Some(address);
        *count <= self.admission.limits.max_connections_per_address
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        let mut counts = self.admission.counts();
        counts.all -= 1;
        CONNECTIONS.dec();
        if let Some(Entry::Occupied(mut count)) = self.address.map(|address| counts.by_address.entry(address)) {
            *count.get_mut() -= 1;
            if *count.get() == 0 {
                count.remove();
            }
        }
    }
}
