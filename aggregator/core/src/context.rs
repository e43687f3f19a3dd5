//! The dimensions that only scorers read, for a batch.

use whorl_schemas::span::Minute;
use whorl_snapshot::internal::{MAX_SOURCES, Rows};

use crate::{ByAddress, ByNetwork, ByPairing, Digest, Dimension, HashKey, Table};

/// A client can choose its addresses. Past this many, the quietest are shed. Three times what a snapshot takes stay,
/// so that a key which is forgotten and starts again from nothing was far from getting into one.
pub(crate) const MAX_OTHER_KEYS: usize = 4 * MAX_SOURCES;

#[derive(Default)]
pub struct Context {
    pairings: Table<ByPairing>,
    addresses: Table<ByAddress>,
    networks: Table<ByNetwork>,
}

impl Context {
    pub fn add(&mut self, events: &[Digest], key: &HashKey) {
        fn add<D: Dimension>(table: &mut Table<D>, events: &[Digest], key: &HashKey) {
            table.add(&events.iter().filter_map(|digest| D::observe(digest, key)).collect::<Vec<_>>());
            table.shed_past(MAX_OTHER_KEYS);
        }
        add(&mut self.pairings, events, key);
        add(&mut self.addresses, events, key);
        add(&mut self.networks, events, key);
    }

    pub fn expire(&mut self, oldest: Minute) {
        self.pairings.expire(oldest);
        self.addresses.expire(oldest);
        self.networks.expire(oldest);
    }

    /// Writes the rows that have changed, come or gone since the last call.
    pub fn changes(&mut self, rows: &mut Rows) {
        self.pairings.changes(rows);
        self.addresses.changes(rows);
        self.networks.changes(rows);
    }
}
