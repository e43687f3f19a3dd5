//! The registers of a HyperLogLog sketch, raised straight from hashes and estimated by `datasketches`.

use datasketches::hll::HllSketch;

/// So many bits of a hash may pick its register.
const MAX_LG_K: u32 = 12;
/// The bits that are left, plus one.
const MAX_RANK: u32 = crate::ValueHash::BITS - MAX_LG_K + 1;
const HEADER_BYTES: usize = 40;

/// The library's own sketch would hash each value again, and cannot tell whether one raised a register. Nor can it be
/// given registers, except in its serialised form. So `Cargo.toml` pins its version, and the tests below pin that form.
#[derive(Clone)]
pub(crate) struct Sketch {
    /// As the library serialises it.
    image: Box<[u8]>,
    /// Of 2^-rank over the registers, in units of the least, so that it does not depend on the order.
    sum: u64,
    zeros: u32,
}

impl Sketch {
    pub(crate) fn new(lg_k: u8) -> Self {
        let mut sketch = Self { image: vec![0; HEADER_BYTES + (1 << lg_k)].into(), sum: 0, zeros: 0 };
        // The start of an `Hll8` sketch in DataSketches' format: the lengths, versions, lg k, flags and mode.
        sketch.image[..8].copy_from_slice(&[10, 1, 7, lg_k, 0, 0b1_1000, 0, 0b1010]);
        sketch.clear();
        sketch
    }

    pub(crate) fn clear(&mut self) {
        self.image[HEADER_BYTES..].fill(0);
        self.sum = (self.registers() as u64) << MAX_RANK;
        self.zeros = self.registers() as u32;
    }

    #[inline(always)]
    pub(crate) fn registers(&self) -> usize {
        self.image.len() - HEADER_BYTES
    }

    /// Takes a word that ends in a hash, and says whether that changed anything.
    #[inline(always)]
    pub(crate) fn raise(&mut self, word: u64) -> bool {
        self.set(
            word as usize & (self.registers() - 1),
            (word >> MAX_LG_K | 1 << (MAX_RANK - 1)).trailing_zeros() as u8 + 1,
        )
    }

    /// Like [`Self::raise`], but quicker, for a sketch that will not be estimated.
    #[inline(always)]
    pub(crate) fn sift(&mut self, word: u64) -> bool {
        let rank = (word >> MAX_LG_K | 1 << (MAX_RANK - 1)).trailing_zeros() as u8 + 1;
        let register = &mut self.image[HEADER_BYTES + (word as usize & (self.registers() - 1))];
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

    pub(crate) fn estimate(&mut self) -> f64 {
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
        for (lg_k, values) in [(12, 500), (12, 3000), (12, 20_000), (12, 300_000), (7, 130), (7, 20_000)] {
            let mut theirs = HllSketch::new(lg_k, HllType::Hll8).unwrap();
            let mut ours = Sketch::new(lg_k);
            (0..values).for_each(|value: u64| theirs.update(value));
            let registers = theirs.serialize().into_iter().skip(HEADER_BYTES).enumerate();
            registers.filter(|(_, rank)| *rank > 0).for_each(|(register, rank)| _ = ours.set(register, rank));
            assert_eq!(ours.estimate(), theirs.composite_estimate());
        }
    }

    #[test]
    fn the_image_is_laid_out_as_the_library_writes_it() {
        for lg_k in [7, 12] {
            let mut theirs = HllSketch::new(lg_k, HllType::Hll8).unwrap();
            (0..20_000).for_each(|value: u64| theirs.update(value));
            let written = theirs.serialize();
            let mut ours = Sketch::new(lg_k);
            for (register, rank) in written[HEADER_BYTES..].iter().enumerate().filter(|(_, rank)| **rank > 0) {
                ours.set(register, *rank);
            }
            ours.estimate();
            // Byte 5 has the flags, and bytes 8 to 16 the estimate that depends on order. Whorl sets both otherwise.
            assert_eq!(ours.image[..5], written[..5]);
            assert_eq!(ours.image[6..8], written[6..8]);
            assert_eq!(ours.image[16..], written[16..]);
        }
    }
}
