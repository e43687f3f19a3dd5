//! The statistics of the target that training gathered for each value of a feature combination, and the formula that
//! makes a CTR of them.

use foldhash::HashMap;

use crate::error::{Error, Result};
use crate::flatbuffer::{Table, scalars, take_buffer, take_count};
use crate::schema::{combination, counts, formula, source};

/// Categorical features, and splits of other features, whose values together make one key.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Combination {
    pub(crate) categories: Vec<u32>,
    pub(crate) float_splits: Vec<(u32, u32)>,
    pub(crate) one_hot_splits: Vec<(u32, i32)>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Kind {
    Borders,
    Buckets,
    TargetMean,
    Counter,
}

/// What identifies a table of counts.
#[derive(PartialEq, Eq, Hash)]
pub(crate) struct Source {
    pub(crate) combination: Combination,
    kind: Kind,
    target_classifier: i32,
}

impl Source {
    pub(crate) fn read(table: Table) -> Result<Self> {
        let kind = match table.scalar(source::KIND, 0_u8)? {
            0 => Kind::Borders,
            1 => Kind::Buckets,
            2 => Kind::TargetMean,
            4 => Kind::Counter,
            3 => return Err(Error::Unsupported("CTRs of the GPU's type FloatTargetMeanValue".into())),
            5 => return Err(Error::Unsupported("CTRs of the GPU's type FeatureFreq".into())),
            other => return Err(Error::Unsupported(format!("CTRs of type number {other}"))),
        };
        let parts = table.table(source::COMBINATION)?;
        let combination = Combination {
            categories: parts.scalars(combination::CATEGORIES)?,
            float_splits: parts.scalars(combination::FLOAT_SPLITS)?,
            one_hot_splits: parts.scalars(combination::ONE_HOT_SPLITS)?,
        };
        Ok(Self { combination, kind, target_classifier: table.scalar(source::TARGET_CLASSIFIER, 0)? })
    }
}

pub(crate) struct Counts {
    kind: Kind,
    denominator: i32,
    /// Each key, and where its row starts in `cells`.
    rows: Vec<(u64, usize)>,
    row_cells: usize,
    cells: Vec<i32>,
}

impl Counts {
    const EMPTY_BUCKET: u64 = u64::MAX;
    /// CatBoost cuts the target at no more than 255 borders.
    const MAX_CLASSES: usize = 256;

    /// Takes the tables that follow the model proper.
    pub(crate) fn take_all(rest: &mut &[u8]) -> Result<HashMap<Source, Self>> {
        let mut all = HashMap::default();
        for _ in 0..take_count(rest)? {
            let buffer = take_buffer(rest)?;
            let table = buffer.root()?;
            let source = Source::read(table.table(counts::SOURCE)?)?;
            let counts = Self::read(table, source.kind)?;
            all.insert(source, counts);
        }
        Ok(all)
    }

    fn read(table: Table, kind: Kind) -> Result<Self> {
        let row_cells = match kind {
            Kind::Borders | Kind::Buckets => table.scalar(counts::CLASSES, 0_u32)? as usize,
            Kind::TargetMean => 2,
            Kind::Counter => 1,
        };
        if !(1..=Self::MAX_CLASSES).contains(&row_cells) {
            return Err(Error::Damaged("a CTR table has an impossible number of classes"));
        }
        let cells: Vec<_> = scalars(table.bytes(counts::ROWS)?).collect();
        let buckets = scalars::<(u64, u32)>(table.bytes(counts::BUCKETS)?);
        let rows = buckets.filter(|&(key, _)| key != Self::EMPTY_BUCKET).map(|(key, row)| match row as usize {
            row if row < cells.len() / row_cells => Ok((key, row * row_cells)),
            _ => Err(Error::Damaged("a CTR table refers to a row that it lacks")),
        });
        let rows = rows.collect::<Result<_>>()?;
        Ok(Self { kind, denominator: table.scalar(counts::DENOMINATOR, 0)?, rows, row_cells, cells })
    }
}

/// One CTR feature. The arithmetic is in `f32` and in CatBoost's order, since a value often lies exactly on a border.
pub(crate) struct Formula<'a> {
    counts: &'a Counts,
    class: usize,
    prior: (f32, f32),
    shift: f32,
    scale: f32,
}

impl<'a> Formula<'a> {
    pub(crate) fn read(table: Table, counts: &'a Counts) -> Result<Self> {
        let class = table.scalar(formula::TARGET_CLASS, 0_u32)? as usize;
        if matches!(counts.kind, Kind::Borders | Kind::Buckets) && class >= counts.row_cells {
            return Err(Error::Damaged("a CTR refers to a class that its table lacks"));
        }
        let prior = (table.scalar(formula::PRIOR_NUMERATOR, 0.0)?, table.scalar(formula::PRIOR_DENOMINATOR, 1.0)?);
        let shift = table.scalar(formula::SHIFT, 0.0)?;
        let scale = table.scalar(formula::SCALE, 1.0)?;
        Ok(Self { counts, class, prior, shift, scale })
    }

    /// The value for a key that training never saw.
    pub(crate) fn unseen(&self) -> f32 {
        self.smooth(0.0, if self.counts.kind == Kind::Counter { self.counts.denominator as f32 } else { 0.0 })
    }

    /// Every key that training saw, with its value.
    pub(crate) fn seen(&self) -> impl Iterator<Item = (u64, f32)> {
        let Counts { kind, denominator, ref rows, row_cells, ref cells } = *self.counts;
        let sum = |cells: &[i32]| cells.iter().copied().map(i64::from).sum::<i64>() as f32;
        rows.iter().map(move |&(key, start)| {
            let row = &cells[start..start + row_cells];
            let value = match kind {
                Kind::Borders => self.smooth(sum(&row[self.class + 1..]), sum(row)),
                Kind::Buckets => self.smooth(row[self.class] as f32, sum(row)),
                Kind::TargetMean => self.smooth(f32::from_bits(row[0].cast_unsigned()), row[1] as f32),
                Kind::Counter => self.smooth(row[0] as f32, denominator as f32),
            };
            (key, value)
        })
    }

    fn smooth(&self, hits: f32, total: f32) -> f32 {
        ((hits + self.prior.0) / (total + self.prior.1) + self.shift) * self.scale
    }
}
