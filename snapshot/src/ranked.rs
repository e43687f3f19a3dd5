//! A table of fingerprints, with the ranks of their values among each other.

use bytes::Bytes;
use whorl_schemas::{Ja4, Signals};

use crate::ranks::{Histogram, Ranks};
use crate::row::{self, KEY_BYTES, ROW_BYTES, Totals};
use crate::table::{Layered, Table};

#[derive(Clone, Default)]
pub(crate) struct RankedTable {
    pub(crate) table: Table<KEY_BYTES, ROW_BYTES>,
    /// By requests, addresses, agents and paths.
    histograms: [Histogram; 4],
    ranks: [Ranks; 4],
}

impl Layered for RankedTable {
    fn has_room(&self) -> bool {
        self.table.has_room()
    }

    /// [`Self::rank`] must follow before the next lookup.
    fn add(&mut self, rows: &Bytes) {
        self.table.add_noting(rows, |row, is_added| {
            let Totals { reqs, distinct: [ips, uas, paths], .. } = row::totals_of(row);
            let values = [reqs, ips.into(), uas.into(), paths.into()];
            self.histograms.iter_mut().zip(values).for_each(|(histogram, value)| histogram.note(value, is_added));
        });
    }

    fn compact(&mut self) {
        self.table.compact();
    }
}

impl RankedTable {
    pub(crate) fn rank(&mut self) {
        self.ranks = self.histograms.each_mut().map(Histogram::ranks);
    }

    #[inline(always)]
    pub(crate) fn get(&self, ja4: &Ja4) -> Option<Signals> {
        Some(self.signals(*ja4, &row::totals_of(self.table.get(&ja4.to_key())?)))
    }

    #[inline(always)]
    pub(crate) fn signals(&self, ja4: Ja4, totals: &Totals) -> Signals {
        let [by_reqs, by_ips, by_uas, by_paths] = &self.ranks;
        let known = |index: usize| Some(u64::from(totals.distinct[index])).filter(|count| *count > 0);
        let ratio = |index: usize| Totals::unpack_ratio(totals.ratios[index]);
        let mut signals = Signals::new(ja4, totals.reqs);
        signals.ips_1h = known(0);
        signals.uas_1h = known(1);
        signals.paths_1h = known(2);
        signals.h2h3_ratio_1h = ratio(0);
        signals.browser_ratio_1h = ratio(1);
        signals.cache_ratio_1h = ratio(2);
        signals.heuristic_ratio_1h = ratio(3);
        signals.post_ratio_1h = ratio(4);
        signals.error_ratio_1h = ratio(5);
        (signals.reqs_rank_1h, signals.reqs_quantile_1h) = by_reqs.rank_and_quantile(totals.reqs);
        (signals.ips_rank_1h, signals.ips_quantile_1h) = known(0).map(|ips| by_ips.rank_and_quantile(ips)).unzip();
        signals.uas_rank_1h = known(1).map(|uas| by_uas.rank_and_quantile(uas).0);
        signals.paths_rank_1h = known(2).map(|paths| by_paths.rank_and_quantile(paths).0);
        signals.partial = totals.partial;
        signals
    }
}
