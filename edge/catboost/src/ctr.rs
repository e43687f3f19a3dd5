//! Splits on CTRs. A CTR depends on nothing but its combination's key, so the answers for every key are worked out
//! while loading, and one lookup per combination replaces a lookup, a division and some comparisons per CTR.

use foldhash::HashMap;

use crate::Category;
use crate::counts::{Combination, Counts, Formula, Source};
use crate::error::{Error, Result, at_most};
use crate::features::{self, Directory};
use crate::flatbuffer::Table;
use crate::schema::{ctr_feature, forest, formula};
use crate::splits::{Answers, LANES, MAX_SLOTS, Slot, Slots};

/// The answers to the splits of one lookup, a bit each.
type Bits = u64;

#[derive(Debug)]
pub(crate) struct Ctrs {
    lookups: Vec<Lookup>,
}

#[derive(Debug)]
struct Lookup {
    inputs: Vec<usize>,
    splits: Vec<Slot>,
    runs: usize,
    unseen: Bits,
    /// The answers that differ from `unseen`. A key for which none does is left out.
    differences: HashMap<u64, Bits>,
}

/// A split, as the file has it.
struct Split {
    position: usize,
    formula: usize,
    border: f32,
}

impl Ctrs {
    /// The lookups hold at most one key for each byte of the file, which bounds what a crafted file can allocate.
    pub(crate) fn read(
        forest: Table,
        counts: &HashMap<Source, Counts>,
        directory: &Directory,
        slots: &mut Slots,
        file_bytes: usize,
    ) -> Result<Self> {
        let mut formulas = Vec::new();
        let mut positions = 0;
        let mut by_combination = HashMap::<_, Vec<_>>::default();
        for feature in forest.tables(forest::CTRS)? {
            let table = feature.table(ctr_feature::FORMULA)?;
            let found = counts.get_key_value(&Source::read(table.table(formula::SOURCE)?)?);
            let (source, counts) = found.ok_or(Error::Damaged("a CTR has no table"))?;
            for border in features::borders(feature, ctr_feature::BORDERS)? {
                let split = Split { position: positions, formula: formulas.len(), border };
                by_combination.entry(&source.combination).or_default().push(split);
                positions += 1;
                at_most(MAX_SLOTS, positions, "slots for distinct splits")?;
            }
            formulas.push(Formula::read(table, counts)?);
        }
        let mut combinations: Vec<_> = by_combination.into_iter().collect();
        combinations.sort_by_key(|(_, splits)| splits[0].position);

        let mut lookups = Vec::new();
        let mut assigned = vec![0; positions];
        let mut keys = 0;
        for (combination, splits) in combinations {
            for splits in splits.chunks(Bits::BITS as usize) {
                slots.reserve(splits.len())?.zip(splits).for_each(|(slot, split)| assigned[split.position] = slot);
                let lookup = Lookup::new(combination, splits, &formulas, directory)?;
                keys += lookup.differences.len() + lookup.inputs.len() + lookup.splits.len();
                at_most(file_bytes, keys, "keys for its CTRs")?;
                lookups.push(lookup);
            }
        }
        slots.assign(assigned);
        Ok(Self { lookups })
    }

    /// Fills the slots after the first `done` runs, on which the keys depend.
    pub(crate) fn answer(&self, categories: &[Category], answers: &mut [Answers], done: usize) {
        let (known, mut rest) = answers.split_at_mut(done);
        let known = known.as_flattened();
        for lookup in &self.lookups {
            let differences = lookup.differences.get(&lookup.key(categories, known));
            let mut bits = lookup.unseen ^ differences.unwrap_or(&0);
            let answers;
            (answers, rest) = rest.split_at_mut(lookup.runs);
            for answers in answers {
                *answers = SPREAD[usize::from(bits as u8)];
                bits >>= LANES;
            }
        }
    }
}

impl Lookup {
    fn new(combination: &Combination, splits: &[Split], formulas: &[Formula], directory: &Directory) -> Result<Self> {
        let mut unseen = 0;
        let mut differences = HashMap::<_, Bits>::default();
        let mut first_bit = 0;
        for splits in splits.chunk_by(|a, b| a.formula == b.formula) {
            let answers = |value: f32| {
                splits.iter().rev().fold(0, |bits, split| bits << 1 | Bits::from(value > split.border)) << first_bit
            };
            let formula = &formulas[splits[0].formula];
            let usual = answers(formula.unseen());
            unseen |= usual;
            for (key, value) in formula.seen() {
                let difference = answers(value) ^ usual;
                if difference != 0 {
                    *differences.entry(key).or_default() |= difference;
                }
            }
            first_bit += splits.len();
        }
        let floats = combination.float_splits.iter().map(|split| directory.float_splits.get(split).copied());
        let one_hots = combination.one_hot_splits.iter().map(|split| directory.one_hot_splits.get(split).copied());
        let parts: Option<_> = floats.chain(one_hots).collect();
        Ok(Self {
            inputs: combination.categories.iter().map(|&index| directory.category(index)).collect::<Result<_>>()?,
            splits: parts.ok_or(Error::Damaged("a CTR uses a split that does not exist"))?,
            runs: splits.len().div_ceil(LANES),
            unseen,
            differences,
        })
    }

    fn key(&self, categories: &[Category], known: &[u8]) -> u64 {
        const MULTIPLIER: u64 = 0x4906_ba49_4954_cb65;
        let mix = |key: u64, part: u64| key.wrapping_add(part.wrapping_mul(MULTIPLIER)).wrapping_mul(MULTIPLIER);
        // CatBoost widens a category's hash with its sign.
        let category = |&input: &usize| categories.get(input).map_or(0, |it| i64::from(it.0).cast_unsigned());
        let answer = |&slot: &Slot| u64::from(known[usize::from(slot)]);
        self.inputs.iter().map(category).chain(self.splits.iter().map(answer)).fold(0, mix)
    }
}

/// Each byte's bits as bytes, lowest first.
static SPREAD: [Answers; 256] = {
    let mut table = [[0; LANES]; 256];
    let mut cell = 0;
    while cell < 256 * LANES {
        table[cell / LANES][cell % LANES] = ((cell / LANES) >> (cell % LANES)) as u8 & 1;
        cell += 1;
    }
    table
};
