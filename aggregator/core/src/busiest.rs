//! Choosing the keys with the most requests, when there is no room for all.

use crate::{Dimension, Table};

/// Picks a table's busiest keys as they are gone through. Among equals the earlier win, which are mostly the older, so
/// that a flood of one-offs displaces itself.
#[derive(Clone, Copy)]
pub(crate) struct Busiest {
    bar: u32,
    room_at_bar: usize,
}

impl Busiest {
    pub(crate) const ALL: Self = Self { bar: 0, room_at_bar: usize::MAX };

    /// Shedding frees a quarter of the room, so that it is seldom needed.
    pub(crate) fn left_by_shedding(most: usize) -> usize {
        most - most / 4
    }

    /// One for each table. Together they pick `count` keys, or all if there are no more.
    pub(crate) fn of<D: Dimension>(tables: &[&Table<D>], count: usize) -> Vec<Self> {
        if tables.iter().map(|table| table.keys()).sum::<usize>() <= count {
            return vec![Self::ALL; tables.len()];
        }
        let mut all: Vec<_> = tables.iter().flat_map(|table| table.requests()).collect();
        let (above, &mut bar, below) = all.select_nth_unstable_by(count, |a, b| b.cmp(a));
        let at_bar = |keys: &[u32]| keys.iter().filter(|reqs| **reqs == bar).count();
        let mut room = at_bar(above);
        let mut wanting = room + 1 + at_bar(below);
        // Each table gets the same share of its keys at the bar.
        let share = |table: &&Table<D>| {
            let own = table.requests().filter(|reqs| *reqs == bar).count();
            let room_at_bar = room * own / wanting.max(1);
            room -= room_at_bar;
            wanting -= own;
            Self { bar, room_at_bar }
        };
        tables.iter().map(share).collect()
    }

    #[inline]
    pub(crate) fn takes(&mut self, reqs: u32) -> bool {
        let at_bar = reqs == self.bar && self.room_at_bar > 0;
        self.room_at_bar -= usize::from(at_bar);
        reqs > self.bar || at_bar
    }
}
