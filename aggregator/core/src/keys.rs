//! A window's keys: stripes that all cores work on, under limits that hold for all of them together.

use rayon::prelude::*;
use whorl_schemas::span::{Minute, Span};
use whorl_snapshot::internal::Rows;

use crate::busiest::Busiest;
use crate::context::MAX_OTHER_KEYS;
use crate::message::{Contents, Slices};
use crate::sharding::{Holding, Router};
use crate::stripe::{Arrivals, Stripe};
use crate::{Dimension, Shed, Table};

/// With fewer slices or keys than this, waking other threads costs more than it saves.
const WORTH_SHARING: usize = 4000;

pub(crate) struct Keys {
    pub(crate) router: Router,
    pub(crate) stripes: Vec<Stripe>,
    /// Of all shards together.
    pub(crate) max_fingerprints: usize,
}

impl Keys {
    pub(crate) fn new(holding: Holding) -> Self {
        let router = Router::new(holding);
        let stripes = (0..router.stripes()).map(|_| Stripe::default()).collect();
        Self { router, stripes, max_fingerprints: usize::MAX }
    }

    pub(crate) fn merge(&mut self, messages: &[Contents<'_>], span: Span) -> Vec<Arrivals> {
        let slices = messages.iter().flat_map(|message| &message.by_stripe).map(Slices::len).sum();
        each(&mut self.stripes, slices, |number, stripe| {
            let own = messages.iter().map(|message| &message.by_stripe[number]);
            let own: Vec<_> = own.filter(|slices| slices.len() > 0).collect();
            if own.is_empty() { Arrivals::default() } else { stripe.merge(&own, span) }
        })
    }

    /// Counting a flood from the future some minutes early lets one table decide what is shed.
    pub(crate) fn is_flooded_ahead(&self) -> bool {
        self.stripes.iter().map(Stripe::keys_ahead).sum::<usize>() > self.share_of(self.max_fingerprints) / 8
    }

    /// [`Stripe::take_in`] for all.
    pub(crate) fn take_in(&mut self, newest: Minute) -> Vec<Minute> {
        let keys = self.stripes.iter().map(Stripe::keys_ahead).sum();
        each(&mut self.stripes, keys, |_, stripe| stripe.take_in(newest)).concat()
    }

    /// Keeps the tables within their limits. Returns the fingerprints that were shed, and how many other keys.
    pub(crate) fn shed(&mut self) -> (Shed, u64) {
        let most = self.share_of(self.max_fingerprints);
        let most_others = self.share_of(self.max_fingerprints.min(MAX_OTHER_KEYS));
        let pairings = self.shed_past(most_others, |stripe| &mut stripe.pairings);
        let addresses = self.shed_past(most_others, |stripe| &mut stripe.addresses);
        let networks = self.shed_past(most_others, |stripe| &mut stripe.networks);
        (self.shed_past(most, |stripe| &mut stripe.by_ja4), pairings.keys + addresses.keys + networks.keys)
    }

    fn shed_past<D: Dimension>(&mut self, most: usize, table: fn(&mut Stripe) -> &mut Table<D>) -> Shed {
        let keys = self.stripes.iter_mut().map(|stripe| table(stripe).keys()).sum();
        let mut shed = Shed::default();
        if keys > most {
            let staying = Busiest::of(&self.tables(table), Busiest::left_by_shedding(most));
            let parts = each(&mut self.stripes, keys, |number, stripe| table(stripe).keep(staying[number]));
            parts.into_iter().for_each(|part| shed.add(part));
        }
        shed
    }

    pub(crate) fn expire(&mut self, oldest: Minute) {
        let keys = self.count();
        each(&mut self.stripes, keys, |_, stripe| stripe.expire(oldest));
    }

    /// Each stripe's rows that have changed, come or gone since the last call.
    pub(crate) fn changes(&mut self) -> Vec<Rows> {
        let addresses = self.rooms(|stripe| &mut stripe.addresses);
        let networks = self.rooms(|stripe| &mut stripe.networks);
        let keys = self.count();
        each(&mut self.stripes, keys, |number, stripe| {
            let mut rows = Rows::with_capacity(stripe.by_ja4.changed());
            stripe.by_ja4.changes(&mut rows);
            stripe.pairings.changes(&mut rows);
            if let Some(rooms) = &addresses {
                stripe.addresses.changes_within(rooms[number], &mut rows);
            }
            if let Some(rooms) = &networks {
                stripe.networks.changes_within(rooms[number], &mut rows);
            }
            rows
        })
    }

    /// Which keys of each stripe have room in a snapshot. `None` if no key has changed.
    fn rooms<D: Dimension>(&mut self, table: fn(&mut Stripe) -> &mut Table<D>) -> Option<Vec<Busiest>> {
        let most = self.share_of(D::MAX_ROWS);
        let tables = self.tables(table);
        tables.iter().any(|table| table.changed() > 0).then(|| Busiest::of(&tables, most))
    }

    /// Makes the next [`Self::changes`] those from a snapshot with no rows.
    pub(crate) fn forget_rows(&mut self) {
        for Stripe { by_ja4, pairings, addresses, networks, .. } in &mut self.stripes {
            by_ja4.forget_rows();
            pairings.forget_rows();
            addresses.forget_rows();
            networks.forget_rows();
        }
    }

    fn tables<D: Dimension>(&mut self, table: fn(&mut Stripe) -> &mut Table<D>) -> Vec<&Table<D>> {
        self.stripes.iter_mut().map(|stripe| &*table(stripe)).collect()
    }

    fn count(&self) -> usize {
        self.stripes.iter().map(Stripe::keys).sum()
    }

    fn share_of(&self, limit: usize) -> usize {
        self.router.holding.share_of(limit)
    }
}

/// Does `work` on each item with its number, on all cores if the job's `size` in slices or keys is worth it.
pub(crate) fn each<T: Send, R: Send>(items: &mut [T], size: usize, work: impl Fn(usize, &mut T) -> R + Sync) -> Vec<R> {
    if size < WORTH_SHARING {
        items.iter_mut().enumerate().map(|(number, item)| work(number, item)).collect()
    } else {
        items.par_iter_mut().with_max_len(1).enumerate().map(|(number, item)| work(number, item)).collect()
    }
}
