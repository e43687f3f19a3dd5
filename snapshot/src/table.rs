//! The `ja4` section: rows, a hash index over them, and the tables that rank them.

use rkyv::rancor::{Failure, Fallible};
use rkyv::ser::{Allocator, Writer};
use rkyv::util::AlignedVec;
use rkyv::vec::{ArchivedVec, VecResolver};
use rkyv::with::{ArchiveWith, SerializeWith};
use rkyv::{Archive, Place, Serialize};
use whorl_schemas::{Ja4, Signals};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::Error;
use crate::ranks::{Histogram, Ranks};
use crate::row::{Row, Totals};

pub(crate) const NAME: &str = "ja4";
pub(crate) const VERSION: u32 = 1;

/// `rkyv` reaches 2 GiB with its relative pointers, and the index keeps 25 bits for a row's number.
const MAX_ROWS: usize = 25_000_000;
const ROW_BITS: u32 = 25;
const ROW_MASK: u32 = (1 << ROW_BITS) - 1;
const EMPTY: u32 = u32::MAX;

#[derive(Archive, Serialize)]
pub(crate) struct Table<'a> {
    /// Clients choose their fingerprints, so they must not be able to tell which ones collide.
    seed: u64,
    #[rkyv(with = AsStoredRows)]
    rows: &'a [Row],
    /// Open addressing, half full. A slot holds a row's number under 7 bits of its hash, which spare most of the
    /// visits to rows that belong to other keys.
    index: Vec<u32>,
    /// By requests, addresses, agents and paths.
    ranks: [Ranks; 4],
}

#[derive(Archive, Serialize)]
pub(crate) struct StoredRow {
    ja4: [u8; 22],
    /// Bytes, not a `u64`, whose alignment would pad each row by 4.
    reqs: [u8; 8],
    /// 1 for `partial`. Readers pass over the other bits.
    flags: u16,
    distinct: [u32; 3],
    ratios: [u32; 6],
}

/// About how long the section will be.
pub(crate) fn size_hint(rows: usize) -> usize {
    rows * (size_of::<ArchivedStoredRow>() + 2 * size_of::<u32>() + 2) + 65_536
}

pub(crate) fn write(rows: &[Row], seed: u64, file: &mut AlignedVec) -> Result<(), Error> {
    if rows.len() > MAX_ROWS {
        return Err(Error::Malformed("a snapshot holds at most 25 million fingerprints"));
    }
    let mut index = vec![EMPTY; 2 * rows.len() + 1];
    let mut histograms = [(); 4].map(|()| Histogram::new());
    for (number, (ja4, totals)) in (0..).zip(rows) {
        let (mut slot, tag) = locate(&ja4.to_packed(), seed, index.len());
        while index[slot] != EMPTY {
            slot = if slot + 1 == index.len() { 0 } else { slot + 1 };
        }
        index[slot] = tag | number;
        histograms[0].add(totals.reqs);
        for (histogram, distinct) in histograms[1..].iter_mut().zip(totals.distinct) {
            histogram.add(distinct.into());
        }
    }
    let table = Table { seed, rows, index, ranks: histograms.map(Histogram::into_ranks) };
    let written = rkyv::api::high::to_bytes_in::<_, Failure>(&table, file);
    written.map(drop).map_err(|_| Error::Malformed("the signals could not be written"))
}

/// A key's first slot, and the bits of its hash that the slot holds.
fn locate(packed: &[u8; 22], seed: u64, slots: usize) -> (usize, u32) {
    let hash = xxh3_64_with_seed(packed, seed);
    (((u128::from(hash) * slots as u128) >> 64) as usize, hash as u32 & !ROW_MASK)
}

impl ArchivedTable<'_> {
    pub(crate) fn len(&self) -> usize {
        self.rows.len()
    }

    pub(crate) fn get(&self, ja4: &Ja4) -> Option<Signals> {
        let packed = ja4.to_packed();
        let (first, tag) = locate(&packed, self.seed.to_native(), self.index.len());
        let (before, from_first) = self.index.split_at(first);
        let slots = from_first.iter().chain(before).map(|slot| slot.to_native()).take_while(|slot| *slot != EMPTY);
        let row = slots
            .filter(|slot| slot & !ROW_MASK == tag)
            .filter_map(|slot| self.rows.get((slot & ROW_MASK) as usize))
            .find(|row| row.ja4 == packed)?;
        self.signals(*ja4, &row.totals())
    }

    pub(crate) fn row(&self, number: usize) -> Option<Row> {
        let row = self.rows.get(number)?;
        Some((Ja4::from_packed(row.ja4).ok()?, row.totals()))
    }

    pub(crate) fn signals(&self, ja4: Ja4, totals: &Totals) -> Option<Signals> {
        let [by_reqs, by_ips, by_uas, by_paths] = &self.ranks;
        let [ips, uas, paths] = totals.distinct.map(u64::from);
        let known = |count| (count > 0).then_some(count);
        let (reqs_place, ips_place) = (by_reqs.place(totals.reqs)?, by_ips.place(ips));
        let mut signals = Signals::new(ja4, totals.reqs);
        [signals.ips_1h, signals.uas_1h, signals.paths_1h] = [ips, uas, paths].map(known);
        [
            signals.h2h3_ratio_1h,
            signals.browser_ratio_1h,
            signals.cache_ratio_1h,
            signals.heuristic_ratio_1h,
            signals.post_ratio_1h,
            signals.error_ratio_1h,
        ] = totals.ratios.map(Totals::unpack_ratio);
        signals.partial = totals.partial;
        signals.reqs_rank_1h = reqs_place.rank;
        signals.ips_rank_1h = ips_place.map(|place| place.rank);
        signals.uas_rank_1h = by_uas.place(uas).map(|place| place.rank);
        signals.paths_rank_1h = by_paths.place(paths).map(|place| place.rank);
        signals.reqs_quantile_1h = reqs_place.quantile;
        signals.ips_quantile_1h = ips_place.map(|place| place.quantile);
        Some(signals)
    }
}

impl ArchivedStoredRow {
    fn totals(&self) -> Totals {
        Totals {
            reqs: u64::from_le_bytes(self.reqs),
            distinct: self.distinct.map(Into::into),
            ratios: self.ratios.map(Into::into),
            partial: self.flags.to_native() & 1 == 1,
        }
    }
}

/// Writes rows straight from the window's own, without a second copy of them.
pub(crate) struct AsStoredRows;

impl ArchiveWith<&[Row]> for AsStoredRows {
    type Archived = ArchivedVec<ArchivedStoredRow>;
    type Resolver = VecResolver;

    fn resolve_with(rows: &&[Row], resolver: VecResolver, out: Place<Self::Archived>) {
        ArchivedVec::resolve_from_len(rows.len(), resolver, out);
    }
}

impl<S: Fallible + Allocator + Writer + ?Sized> SerializeWith<&[Row], S> for AsStoredRows {
    fn serialize_with(rows: &&[Row], serializer: &mut S) -> Result<VecResolver, S::Error> {
        let mut stored = rows.iter().map(|(ja4, totals)| StoredRow {
            ja4: ja4.to_packed(),
            reqs: totals.reqs.to_le_bytes(),
            flags: totals.partial.into(),
            distinct: totals.distinct,
            ratios: totals.ratios,
        });
        ArchivedVec::serialize_from_unknown_length_iter::<StoredRow, _, _>(&mut stored, serializer)
    }
}
