//! The registers of a HyperLogLog sketch, raised straight from hashes and estimated by `datasketches`.

use datasketches::hll::HllSketch;

/// 4,096 registers, for a standard error of 1.6%.
const LG_K: u32 = 12;
const REGISTERS: usize = 1 << LG_K;
/// The bits of a hash that are left after those that pick the register, plus one.
const MAX_RANK: u32 = super::ValueHash::BITS - LG_K + 1;
/// The start of a serialised `Hll8` sketch in DataSketches' format: the lengths, versions, lg k, flags and mode.
const PREAMBLE: [u8; 8] = [10, 1, 7, LG_K as u8, 0, 0b1_1000, 0, 0b1010];
const HEADER_BYTES: usize = 40;

/// The library's own sketch would hash each value again, and cannot tell whether one raised a register.
pub(super) struct Sketch {
    /// As the library serialises it.
    image: [u8; HEADER_BYTES + REGISTERS],
    /// Of 2^-rank over the registers, in units of the least, so that it does not depend on the order.
    sum: u64,
    zeros: u32,
}

impl Default for Sketch {
    fn default() -> Self {
        Self { image: [0; _], sum: (REGISTERS as u64) << MAX_RANK, zeros: REGISTERS as u32 }
    }
}

impl Sketch {
    /// Takes a word that ends in a hash, and says whether that changed anything.
    #[inline(always)]
    pub(super) fn raise(&mut self, word: u64) -> bool {
        self.set(word as usize % REGISTERS, (word >> LG_K | 1 << (MAX_RANK - 1)).trailing_zeros() as u8 + 1)
    }

    /// Like [`Self::raise`], but quicker, for a sketch that will not be estimated.
    #[inline(always)]
    pub(super) fn sift(&mut self, word: u64) -> bool {
        let rank = (word >> LG_K | 1 << (MAX_RANK - 1)).trailing_zeros() as u8 + 1;
        let register = &mut self.image[HEADER_BYTES + word as usize % REGISTERS];
        std::mem::replace(register, rank.max(*register)) < rank
    }

    /// Without a branch, which nothing could predict.
    #[inline(always)]
    fn set(&mut self, register: usize, rank: u8) -> bool {
        let register = &mut self.image[HEADER_BYTES + register];
        let old = std::mem::replace(register, rank.max(*register));
        self.sum -= (1 << MAX_RANK >> old) - (1 << MAX_RANK >> *register);
        self.zeros -= u32::from(old == 0);
        old < rank
    }

    pub(super) fn estimate(&mut self) -> f64 {
        self.image[..8].copy_from_slice(&PREAMBLE);
        self.image[16..24].copy_from_slice(&(self.sum as f64 / f64::from(1u32 << MAX_RANK)).to_le_bytes());
        self.image[32..36].copy_from_slice(&self.zeros.to_le_bytes());
        // `estimate` is a little more accurate, but depends on the order of the values.
        HllSketch::deserialize(&self.image).expect("the image is always valid").composite_estimate()
    }
}

#[cfg(test)]
mod tests {
    use datasketches::hll::HllType;

    use super::*;

    #[test]
    fn equal_registers_give_the_librarys_own_estimate() {
        for values in [500, 3000, 20_000, 300_000] {
            let (mut theirs, mut ours) = (HllSketch::new(LG_K as u8, HllType::Hll8).unwrap(), Sketch::default());
            (0..values).for_each(|value: u64| theirs.update(value));
            let registers = theirs.serialize().into_iter().skip(HEADER_BYTES).enumerate();
            registers.filter(|(_, rank)| *rank > 0).for_each(|(register, rank)| _ = ours.set(register, rank));
            assert_eq!(ours.estimate(), theirs.composite_estimate());
        }
    }
}
