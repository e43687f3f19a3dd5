//! The tables of some of a window's keys. No two stripes share a key, so each can have a thread.

use std::collections::BTreeMap;

use whorl_schemas::Ja4;
use whorl_schemas::span::{Minute, Span};

use crate::keyed::WARM_BATCH;
use crate::message::{ADDRESSES, FINGERPRINTS, NETWORKS, PAIRINGS, Slices, Writer};
use crate::{ByAddress, ByJa4, ByNetwork, ByPairing, Counters, Load, Table};

#[derive(Default)]
pub(crate) struct Stripe {
    pub(crate) by_ja4: Table<ByJa4>,
    pub(crate) pairings: Table<ByPairing>,
    pub(crate) addresses: Table<ByAddress>,
    pub(crate) networks: Table<ByNetwork>,
    /// Fingerprints' slices from fast clocks wait here for their minute. The other dimensions count them at once, since
    /// nobody compares their figures to the minute.
    ahead: BTreeMap<Minute, Table<ByJa4>>,
}

/// The requests in some fingerprints' slices.
#[derive(Default)]
pub(crate) struct Arrivals {
    /// Those before the window.
    pub(crate) too_old: u64,
    /// A minute may come more than once.
    pub(crate) loads: Vec<(Minute, Load)>,
}

impl Stripe {
    /// A table at a time, which keeps it in the cache.
    pub(crate) fn merge(&mut self, slices: &[&Slices<'_>], span: Span) -> Arrivals {
        slices.iter().for_each(|it| self.pairings.merge(&it.pairings, span.oldest));
        slices.iter().for_each(|it| self.addresses.merge(&it.addresses, span.oldest));
        slices.iter().for_each(|it| self.networks.merge(&it.networks, span.oldest));
        let arrivals = self.merge_fingerprints(slices, span);
        for (key, through) in slices.iter().flat_map(|it| &it.gaps) {
            self.by_ja4.restore_gap(*key, *through);
        }
        arrivals
    }

    fn merge_fingerprints(&mut self, slices: &[&Slices<'_>], Span { oldest, newest }: Span) -> Arrivals {
        // By minute from the window's first.
        let mut loads = [Load::default(); 2 * Span::MINUTES as usize];
        let mut arrivals = Arrivals::default();
        for batch in slices.iter().flat_map(|it| it.by_ja4.chunks(WARM_BATCH)) {
            self.by_ja4.warm(batch.iter().map(|(ja4, _)| *ja4));
            for (ja4, slice) in batch {
                for (minute, run) in slice.runs(|minute| (minute >= oldest).then(|| minute.max(newest))) {
                    let Some(minute) = minute else {
                        run.counts(|count| arrivals.too_old = arrivals.too_old.saturating_add(count.weight));
                        continue;
                    };
                    let table = if minute > newest { self.ahead.entry(minute).or_default() } else { &mut self.by_ja4 };
                    table.merge_one(*ja4, run);
                    run.counts(|count| match loads.get_mut((count.minute.0 - oldest.0) as usize) {
                        Some(load) => load.add(Load::of(count)),
                        None => arrivals.loads.push((count.minute, Load::of(count))),
                    });
                }
            }
        }
        arrivals.loads.extend((oldest.0..).map(Minute).zip(loads).filter(|(_, load)| load.reqs > 0));
        arrivals
    }

    pub(crate) fn keys(&self) -> usize {
        self.by_ja4.keys() + self.pairings.keys() + self.addresses.keys() + self.networks.keys()
    }

    pub(crate) fn keys_ahead(&self) -> usize {
        self.ahead.values().map(Table::keys).sum()
    }

    /// Ends the wait of the minutes ahead, up to `newest`, and returns those that had waited.
    pub(crate) fn take_in(&mut self, newest: Minute) -> Vec<Minute> {
        let mut minutes = Vec::new();
        for (minute, table) in self.ahead.extract_if(..=newest, |_, _| true) {
            self.by_ja4.merge_table(table);
            minutes.push(minute);
        }
        minutes
    }

    pub(crate) fn expire(&mut self, oldest: Minute) {
        self.by_ja4.expire(oldest);
        self.pairings.expire(oldest);
        self.addresses.expire(oldest);
        self.networks.expire(oldest);
    }

    /// The fingerprints that had requests in one minute.
    pub(crate) fn traffic(&self, minute: Minute) -> impl Iterator<Item = (Ja4, Counters)> {
        self.by_ja4.tallies().filter_map(move |(ja4, tally)| {
            let mut counters = Counters::default();
            tally.counts(|count| _ = (count.minute == minute).then(|| counters.add(count)));
            (counters.reqs > 0).then_some((ja4, counters))
        })
    }

    /// Writes slices that merge back into equal tallies.
    pub(crate) fn dump(&self, writer: &mut Writer<impl FnMut(Vec<u8>)>) {
        self.ahead.values().chain([&self.by_ja4]).for_each(|table| table.dump(FINGERPRINTS, writer));
        self.pairings.dump(PAIRINGS, writer);
        self.addresses.dump(ADDRESSES, writer);
        self.networks.dump(NETWORKS, writer);
    }
}
