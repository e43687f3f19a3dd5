//! The databases in use, which can be replaced while requests read them.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::ops::Deref;
use std::sync::Arc;

use arc_swap::ArcSwap;
use whorl_schemas::Sources;

use crate::database::Coverage;
use crate::{Database, Location, is_hosting};

/// Its clones share the databases.
#[derive(Clone, Debug, Default)]
pub struct Locator(Arc<ArcSwap<Databases>>);

/// A database's place. Where two disagree, the earlier one holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Slot {
    Own(usize),
    /// One that the hub hands out.
    Shared(usize),
}

#[derive(Clone, Debug, Default)]
pub struct Databases {
    by_slot: BTreeMap<Slot, Arc<Database>>,
    coverage: Coverage,
}

impl Locator {
    /// `None` empties the slot.
    pub fn set(&self, slot: Slot, database: Option<Database>) {
        let database = database.map(Arc::new);
        self.0.rcu(|old| {
            let mut by_slot = old.by_slot.clone();
            by_slot.remove(&slot);
            by_slot.extend(database.clone().map(|database| (slot, database)));
            let mut coverage = Coverage::default();
            for database in by_slot.values() {
                coverage.ipv4 |= database.coverage.ipv4;
                coverage.ipv6 |= database.coverage.ipv6;
            }
            Databases { by_slot, coverage }
        });
    }

    /// It waits for nothing.
    #[inline]
    pub fn databases(&self) -> impl Deref<Target = Arc<Databases>> + use<> {
        self.0.load()
    }
}

impl Databases {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.by_slot.is_empty()
    }

    /// What none of them tells of addresses in the family of `ip`. With no address, what none tells of any.
    #[inline]
    pub fn lacking(&self, ip: Option<IpAddr>) -> Sources {
        Sources::DATABASES.without(match ip.map(|ip| ip.to_canonical()) {
            Some(IpAddr::V4(_)) => self.coverage.ipv4,
            Some(IpAddr::V6(_)) => self.coverage.ipv6,
            None => self.coverage.ipv4 | self.coverage.ipv6,
        })
    }

    /// It allocates nothing.
    pub fn locate(&self, ip: IpAddr) -> Location<'_> {
        let records = self.by_slot.values().filter_map(|database| database.locate(ip.to_canonical()));
        let mut location = records.reduce(Location::or).unwrap_or_default();
        let by_own_list = || location.asn.map(|asn| is_hosting(asn, location.place.network_name));
        location.place.is_hosting = location.place.is_hosting.or_else(by_own_list);
        location
    }
}
