//! The dimensions that only scorers read.

use whorl_schemas::Event;
use whorl_schemas::span::Minute;
use whorl_snapshot::internal::{ContextRows, MAX_SOURCES};

use super::message::{ContextSlices, Writer};
use super::slice::Slice;
use super::{ByAddress, ByNetwork, ByPairing, Digest, Dimension, HashKey, Observation, Table};

/// A client can choose its addresses. Past this many, the quietest are shed. Three times what a snapshot takes stay,
/// so that a key which is forgotten and starts again from nothing was far from getting into one.
const MAX_KEYS: usize = 4 * MAX_SOURCES;

#[derive(Default)]
pub struct Context {
    pairings: Table<ByPairing>,
    addresses: Table<ByAddress>,
    networks: Table<ByNetwork>,
}

/// What one event adds to each.
pub struct Seen {
    pairing: Part<ByPairing>,
    address: Part<ByAddress>,
    network: Part<ByNetwork>,
}

type Part<D> = Option<(<D as Dimension>::Key, Observation)>;

impl Context {
    pub fn observe(event: &Event<'_>, digest: &Digest, key: &HashKey) -> Seen {
        let (address, network) = (ByAddress::observe(event, digest, key), ByNetwork::observe(event, digest, key));
        Seen { pairing: ByPairing::observe(event, digest, key), address, network }
    }

    pub fn add(&mut self, events: &[(Minute, Seen)]) {
        fn add<D: Dimension>(table: &mut Table<D>, events: &[(Minute, Seen)], part: fn(&Seen) -> &Part<D>) {
            for batch in events.chunks(64) {
                let parts = batch.iter().filter_map(|(minute, seen)| Some((minute, part(seen).as_ref()?)));
                table.warm(parts.clone().map(|(_, (key, _))| *key));
                parts.for_each(|(minute, (key, observation))| table.add(*key, *minute, observation));
            }
            table.shed_past(MAX_KEYS);
        }
        add(&mut self.pairings, events, |seen| &seen.pairing);
        add(&mut self.addresses, events, |seen| &seen.address);
        add(&mut self.networks, events, |seen| &seen.network);
    }

    /// Slices from fast clocks count at once here: nobody compares these figures to the minute. Returns how many
    /// keys were shed.
    pub(super) fn merge(&mut self, slices: &ContextSlices, oldest: Minute, max_keys: usize) -> u64 {
        fn merge<D: Dimension>(
            table: &mut Table<D>,
            slices: &[(D::Key, Minute, Slice)],
            oldest: Minute,
            most: usize,
        ) -> u64 {
            for batch in slices.chunks(64) {
                table.warm(batch.iter().map(|(key, ..)| *key));
                batch
                    .iter()
                    .filter(|it| it.1 >= oldest)
                    .for_each(|(key, minute, slice)| table.merge(*key, *minute, slice));
            }
            table.shed_past(most.min(MAX_KEYS)).keys
        }
        merge(&mut self.pairings, &slices.pairings, oldest, max_keys)
            + merge(&mut self.addresses, &slices.addresses, oldest, max_keys)
            + merge(&mut self.networks, &slices.networks, oldest, max_keys)
    }

    pub fn expire(&mut self, oldest: Minute) {
        self.pairings.expire(oldest);
        self.addresses.expire(oldest);
        self.networks.expire(oldest);
    }

    /// Brings [`Self::last_rows`] up to date.
    pub fn refresh(&mut self) {
        self.pairings.rows();
        self.addresses.rows();
        self.networks.rows();
    }

    pub fn last_rows(&self) -> ContextRows<'_> {
        ContextRows {
            pairings: self.pairings.last_rows(),
            addresses: self.addresses.last_rows(),
            networks: self.networks.last_rows(),
        }
    }

    pub(super) fn dump(&self, writer: &mut Writer<impl FnMut(Vec<u8>)>) {
        self.pairings.slices(|key, minute, slice| writer.slice::<ByPairing>(key, minute, slice));
        self.addresses.slices(|key, minute, slice| writer.slice::<ByAddress>(key, minute, slice));
        self.networks.slices(|key, minute, slice| writer.slice::<ByNetwork>(key, minute, slice));
    }
}
