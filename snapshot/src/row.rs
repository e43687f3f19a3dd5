use whorl_schemas::Ja4;

/// What one key's requests add up to. Ranks are not among it: they change when other keys do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Totals {
    /// The sum of the weights.
    pub reqs: u64,
    /// Distinct addresses, agents and paths; 0 where nothing is known.
    pub distinct: [u32; 3],
    /// The ratios in the order of the signals, from [`Self::ratio`].
    pub ratios: [u32; 6],
    /// Whether some of its requests may have been shed.
    pub partial: bool,
}

impl Totals {
    /// A decimal unit keeps 0.1 equal to the 0.1 in a rule, which a 32-bit float would not.
    const ONE: u32 = 1_000_000_000;
    const UNKNOWN: u32 = u32::MAX;

    /// A ratio in billionths. Only none is 0 and only all is 1, however large `known` is.
    pub fn ratio(held: u64, known: u64) -> u32 {
        match (held, known) {
            (_, 0) => Self::UNKNOWN,
            (0, _) => 0,
            _ if held >= known => Self::ONE,
            _ => Self::pack_ratio(Some(held as f64 / known as f64)).clamp(1, Self::ONE - 1),
        }
    }

    /// The reverse of [`Self::unpack_ratio`].
    pub fn pack_ratio(ratio: Option<f64>) -> u32 {
        ratio.map_or(Self::UNKNOWN, |ratio| (ratio * f64::from(Self::ONE)).round() as u32)
    }

    /// A stored ratio as a signal.
    #[inline]
    pub fn unpack_ratio(billionths: u32) -> Option<f64> {
        (billionths <= Self::ONE).then(|| f64::from(billionths) / f64::from(Self::ONE))
    }
}

/// One fingerprint's row.
pub type Row = (Ja4, Totals);

pub(crate) const KEY_BYTES: usize = 20;
/// One cache line: the key, the distinct counts, the requests under a bit for `partial`, and the ratios.
pub(crate) const ROW_BYTES: usize = 64;
const DISTINCT: usize = 20;
const REQS: usize = 32;
const RATIOS: usize = 40;
const PARTIAL: u64 = 1 << 63;

#[inline]
pub(crate) fn encode(ja4: Ja4, totals: &Totals) -> [u8; ROW_BYTES] {
    let reqs = totals.reqs.min(PARTIAL - 1) | if totals.partial { PARTIAL } else { 0 };
    let mut row = [0; ROW_BYTES];
    row[..KEY_BYTES].copy_from_slice(&ja4.to_key());
    row[DISTINCT..REQS].copy_from_slice(totals.distinct.map(u32::to_le_bytes).as_flattened());
    row[REQS..RATIOS].copy_from_slice(&reqs.to_le_bytes());
    row[RATIOS..].copy_from_slice(totals.ratios.map(u32::to_le_bytes).as_flattened());
    row
}

#[inline(always)]
pub(crate) fn totals_of(row: &[u8; ROW_BYTES]) -> Totals {
    let reqs = u64::from_le_bytes(row[REQS..].as_chunks().0[0]);
    Totals {
        reqs: reqs & !PARTIAL,
        distinct: numbers(&row[DISTINCT..]),
        ratios: numbers(&row[RATIOS..]),
        partial: reqs & PARTIAL != 0,
    }
}

#[inline]
pub(crate) fn decode(row: &[u8; ROW_BYTES]) -> Option<Row> {
    Some((Ja4::from_key(row.first_chunk()?).ok()?, totals_of(row)))
}

/// The first `N` numbers of `bytes`, which must have that many.
#[inline(always)]
pub(crate) fn numbers<const N: usize>(bytes: &[u8]) -> [u32; N] {
    std::array::from_fn(|index| u32::from_le_bytes(bytes.as_chunks().0[index]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ratios_keep_their_ends_and_their_decimals() {
        for (held, known, ratio) in [
            (0, 0, None),
            (0, 5, Some(0.0)),
            (5, 5, Some(1.0)),
            (1, 10, Some(0.1)),
            (2, 3, Some(0.666666667)),
            (1, u64::MAX, Some(0.000000001)),
            (u64::MAX - 1, u64::MAX, Some(0.999999999)),
        ] {
            assert_eq!(Totals::unpack_ratio(Totals::ratio(held, known)), ratio);
            assert_eq!(Totals::pack_ratio(ratio), Totals::ratio(held, known));
        }
    }
}
