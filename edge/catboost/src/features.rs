//! A model's inputs, and the splits that look at one input directly: floats' borders and one-hot values.

use std::array;

use foldhash::HashMap;

use crate::Category;
use crate::error::{Error, Result};
use crate::flatbuffer::{Field, Table};
use crate::schema::{category, float, forest, one_hot};
use crate::splits::{Answers, LANES, Slot, Slots};

#[derive(Debug, Default)]
pub(crate) struct Features {
    pub(crate) float_names: Vec<String>,
    pub(crate) category_names: Vec<String>,
    floats: Vec<Float>,
    one_hots: Vec<OneHot>,
}

#[derive(Debug)]
struct Float {
    input: usize,
    /// What stands in for NaN.
    missing: f32,
    borders: Vec<[f32; LANES]>,
}

#[derive(Debug)]
struct OneHot {
    input: usize,
    values: [i32; LANES],
}

/// Resolves what a CTR's combination refers to. The file's feature indices have gaps once unused features are dropped.
#[derive(Default)]
pub(crate) struct Directory {
    pub(crate) categories: HashMap<u32, usize>,
    /// By a feature's index and the bits of a border.
    pub(crate) float_splits: HashMap<(u32, u32), Slot>,
    /// By a feature's index and a value.
    pub(crate) one_hot_splits: HashMap<(u32, i32), Slot>,
}

impl Features {
    pub(crate) fn read(forest: Table, slots: &mut Slots) -> Result<(Self, Directory)> {
        let mut features = Self::default();
        let mut directory = Directory::default();
        for (input, table) in forest.tables(forest::FLOATS)?.into_iter().enumerate() {
            features.float_names.push(name(table, float::NAME, float::COLUMN)?);
            let index = table.scalar(float::INDEX, u32::MAX)?;
            let borders = borders(table, float::BORDERS)?;
            let reserved = slots.reserve(borders.len())?;
            slots.assign(reserved.clone());
            directory.float_splits.extend(borders.iter().map(|border| (index, border.to_bits())).zip(reserved));
            if !borders.is_empty() {
                features.floats.push(Float { input, missing: missing(table)?, borders: runs(&borders).collect() });
            }
        }
        for (input, table) in forest.tables(forest::CATEGORIES)?.into_iter().enumerate() {
            features.category_names.push(name(table, category::NAME, category::COLUMN)?);
            if directory.categories.insert(table.scalar(category::INDEX, u32::MAX)?, input).is_some() {
                return Err(Error::Damaged("two categorical features have the same index"));
            }
        }
        for table in forest.tables(forest::ONE_HOTS)? {
            let index = table.scalar(one_hot::INDEX, u32::MAX)?;
            let values = table.scalars::<i32>(one_hot::VALUES)?;
            let input = directory.category(index)?;
            let reserved = slots.reserve(values.len())?;
            slots.assign(reserved.clone());
            directory.one_hot_splits.extend(values.iter().map(|&value| (index, value)).zip(reserved));
            features.one_hots.extend(runs(&values).map(|values| OneHot { input, values }));
        }
        Ok((features, directory))
    }

    /// Fills the first slots, and says how many runs that was.
    pub(crate) fn answer(&self, floats: &[f32], categories: &[Category], answers: &mut [Answers]) -> usize {
        let mut done = 0;
        for float in &self.floats {
            let value = floats.get(float.input).copied().filter(|it| !it.is_nan()).unwrap_or(float.missing);
            for (answers, borders) in answers[done..].iter_mut().zip(&float.borders) {
                *answers = array::from_fn(|lane| u8::from(value > borders[lane]));
            }
            done += float.borders.len();
        }
        for (answers, one_hot) in answers[done..].iter_mut().zip(&self.one_hots) {
            let value = categories.get(one_hot.input).copied().unwrap_or_default();
            *answers = array::from_fn(|lane| u8::from(value.0 == one_hot.values[lane]));
        }
        done + self.one_hots.len()
    }
}

impl Directory {
    pub(crate) fn category(&self, index: u32) -> Result<usize> {
        self.categories.get(&index).copied().ok_or(Error::Damaged("a split uses a feature that does not exist"))
    }
}

pub(crate) fn borders(table: Table, field: Field) -> Result<Vec<f32>> {
    let borders = table.scalars::<f32>(field)?;
    if borders.iter().any(|border| border.is_nan()) {
        return Err(Error::Damaged("a border is not a number"));
    }
    Ok(borders)
}

/// Python calls a feature with no name by its column's number.
fn name(table: Table, name: Field, column: Field) -> Result<String> {
    Ok(match table.text(name)? {
        "" => table.scalar(column, -1_i32)?.to_string(),
        name => name.to_owned(),
    })
}

/// NaN is above no border, unless training saw NaNs in this feature and `nan_mode` was `Max`.
fn missing(float: Table) -> Result<f32> {
    match (float.scalar(float::HAS_NANS, 0_u8)?, float.scalar(float::NAN_TREATMENT, 0_u8)?) {
        (1.., 2) => Ok(f32::INFINITY),
        (_, 0..=2) => Ok(f32::NEG_INFINITY),
        (_, other) => Err(Error::Unsupported(format!("treatment number {other} of missing values"))),
    }
}

/// No tree reads the answers for the padding.
fn runs<T: Copy + Default>(values: &[T]) -> impl Iterator<Item = [T; LANES]> {
    values.chunks(LANES).map(|run| array::from_fn(|lane| run.get(lane).copied().unwrap_or_default()))
}
