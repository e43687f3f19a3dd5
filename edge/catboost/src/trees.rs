//! Symmetric trees: each level asks one split, so the answers, read as a binary number, are the leaf's position.

use crate::error::{Error, Result, at_most};
use crate::flatbuffer::Table;
use crate::schema::forest;
use crate::splits::{Slot, Slots};

/// As deep as CatBoost grows them.
const MAX_DEPTH: usize = 16;

#[derive(Debug)]
pub(crate) struct Trees {
    groves: Vec<Grove>,
    scale: f64,
    bias: f64,
}

/// The trees of one depth, kept together so that the loop over their levels unrolls.
#[derive(Debug, Default)]
struct Grove {
    depth: usize,
    splits: Vec<Slot>,
    leaves: Vec<f64>,
}

impl Trees {
    pub(crate) fn read(forest: Table, slots: &Slots) -> Result<Self> {
        const MISMATCH: Error = Error::Damaged("the trees' depths do not match their splits and leaves");
        let splits = forest.scalars::<u32>(forest::SPLITS)?;
        let leaves = forest.scalars::<f64>(forest::LEAVES)?;
        let depths = forest.scalars::<u32>(forest::DEPTHS)?;
        let starts = forest.scalars::<u32>(forest::FIRST_SPLITS)?;
        let mut groves: Vec<_> = (0..=MAX_DEPTH).map(|depth| Grove { depth, ..Grove::default() }).collect();
        let mut splits_left = &splits[..];
        let mut leaves_left = &leaves[..];
        for (depth, start) in depths.into_iter().zip(starts) {
            let depth = depth as usize;
            at_most(MAX_DEPTH, depth, "levels in a tree")?;
            if start as usize != splits.len() - splits_left.len() {
                return Err(MISMATCH);
            }
            for &split in splits_left.split_off(..depth).ok_or(MISMATCH)? {
                groves[depth].splits.push(slots.of(split)?);
            }
            groves[depth].leaves.extend(leaves_left.split_off(..1 << depth).ok_or(MISMATCH)?);
        }
        if !splits_left.is_empty() || !leaves_left.is_empty() {
            return Err(MISMATCH);
        }
        groves.retain(|grove| !grove.leaves.is_empty());

        let scale = forest.scalar(forest::SCALE, 1.0_f64)?;
        let bias = match forest.scalars::<f64>(forest::BIASES)?[..] {
            [] => forest.scalar(forest::BIAS, 0.0)?,
            [bias] => bias,
            _ => return Err(Error::Damaged("one output has several biases")),
        };
        // No prediction is larger than this, so none is infinite or NaN.
        if !(leaves.iter().map(|leaf| leaf.abs()).sum::<f64>() * scale.abs() + bias.abs()).is_finite() {
            return Err(Error::Damaged("the leaves, the scale or the bias are not finite"));
        }
        Ok(Self { groves, scale, bias })
    }

    /// `SLOTS` is a power of two above every slot in use.
    pub(crate) fn predict<const SLOTS: usize>(&self, answers: &[u8; SLOTS]) -> f64 {
        macro_rules! by_depth {
            ($grove:ident: $($depth:literal)*) => {
                match $grove.depth {
                    $($depth => $grove.sum::<$depth, SLOTS>(answers),)*
                    // A tree with no levels is its one leaf.
                    _ => $grove.leaves.iter().sum(),
                }
            };
        }
        let sums = self.groves.iter().map(|grove| by_depth!(grove: 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16));
        sums.sum::<f64>() * self.scale + self.bias
    }
}

impl Grove {
    /// The remainders change no value. They cost less than the bounds checks that they remove.
    fn sum<const DEPTH: usize, const SLOTS: usize>(&self, answers: &[u8; SLOTS]) -> f64 {
        let trees = self.splits.as_chunks::<DEPTH>().0.iter().zip(self.leaves.chunks_exact(1 << DEPTH));
        let answer = |slot: Slot| usize::from(answers[usize::from(slot) % SLOTS]);
        let position = |splits: &[Slot; DEPTH]| splits.iter().rev().fold(0, |above, &slot| 2 * above + answer(slot));
        trees.map(|(splits, leaves)| leaves[position(splits) % (1 << DEPTH)]).sum()
    }
}
