//! A generation's tables, one for each section of a file.

use std::sync::{Mutex, PoisonError};
use std::thread;

use crate::container::Section;
use crate::context::{PAIRING_BYTES, PAIRING_KEY_BYTES, SOURCE_BYTES, SOURCE_KEY_BYTES};
use crate::habits::HABITS_BYTES;
use crate::part::{NAMES, Part, section};
use crate::ranked::RankedTable;
use crate::table::{Layered, Table};

/// About half a millisecond's work, which is worth the start of a thread.
const BYTES_FOR_A_THREAD: usize = 256 << 10;

#[derive(Clone, Default)]
pub(crate) struct Tables {
    pub(crate) fingerprints: RankedTable,
    /// The stand-ins of clients that had no JA4. They are ranked apart, so that a JA4's ranks are among JA4s.
    pub(crate) agents: RankedTable,
    pub(crate) pairings: Table<PAIRING_KEY_BYTES, PAIRING_BYTES>,
    /// Addresses, and networks.
    pub(crate) sources: [Table<SOURCE_KEY_BYTES, SOURCE_BYTES>; 2],
    pub(crate) habits: [Table<SOURCE_KEY_BYTES, HABITS_BYTES>; 2],
}

impl Tables {
    pub(crate) fn has_room(&mut self) -> bool {
        self.each().iter().all(|table| table.has_room())
    }

    /// On this thread alone. [`Self::rank`] must follow before the next lookup.
    pub(crate) fn add(&mut self, part: &Part) {
        self.each().into_iter().zip(&part.rows).for_each(|(table, rows)| table.add(rows));
    }

    pub(crate) fn compact(&mut self) {
        self.each().into_iter().for_each(Layered::compact);
    }

    /// Does both, on up to a thread for each table that has much to do.
    pub(crate) fn add_and_compact(&mut self, part: &Part) {
        let large = part.rows.iter().filter(|rows| rows.len() >= BYTES_FOR_A_THREAD).count();
        let threads = if large > 1 { large.min(thread::available_parallelism().map_or(1, usize::from)) } else { 1 };
        let jobs = Mutex::new(self.each().into_iter().zip(&part.rows));
        let next = || jobs.lock().unwrap_or_else(PoisonError::into_inner).next();
        let work = || {
            while let Some((table, rows)) = next() {
                table.add(rows);
                table.compact();
            }
        };
        thread::scope(|scope| {
            // A thread that cannot start leaves its share to the others.
            (1..threads).for_each(|_| _ = thread::Builder::new().name("whorl-tables".into()).spawn_scoped(scope, work));
            work();
        });
    }

    pub(crate) fn rank(&mut self) {
        self.fingerprints.rank();
        self.agents.rank();
    }

    pub(crate) fn sections(&self) -> Vec<Section<'_>> {
        let Self { fingerprints, agents, pairings, sources: [addresses, networks], habits } = self;
        vec![
            section(NAMES[0], fingerprints.table.len(), fingerprints.table.rows()),
            section(NAMES[1], pairings.len(), pairings.rows()),
            section(NAMES[2], addresses.len(), addresses.rows()),
            section(NAMES[3], networks.len(), networks.rows()),
            section(NAMES[4], agents.table.len(), agents.table.rows()),
            section(NAMES[5], habits[0].len(), habits[0].rows()),
            section(NAMES[6], habits[1].len(), habits[1].rows()),
        ]
    }

    /// The rows in force, in the order of [`NAMES`].
    pub(crate) fn rows_by_section(&self) -> [Box<dyn Iterator<Item = &[u8]> + '_>; NAMES.len()] {
        let Self { fingerprints, agents, pairings, sources: [addresses, networks], habits } = self;
        [
            Box::new(fingerprints.table.rows().map(|row| &row[..])),
            Box::new(pairings.rows().map(|row| &row[..])),
            Box::new(addresses.rows().map(|row| &row[..])),
            Box::new(networks.rows().map(|row| &row[..])),
            Box::new(agents.table.rows().map(|row| &row[..])),
            Box::new(habits[0].rows().map(|row| &row[..])),
            Box::new(habits[1].rows().map(|row| &row[..])),
        ]
    }

    /// In the order of [`NAMES`].
    fn each(&mut self) -> [&mut dyn Layered; NAMES.len()] {
        let Self { fingerprints, agents, pairings, sources: [addresses, networks], habits } = self;
        let [address_habits, network_habits] = habits;
        [fingerprints, pairings, addresses, networks, agents, address_habits, network_habits]
    }
}
