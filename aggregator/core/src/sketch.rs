//! The registers of a HyperLogLog sketch, raised straight from hashes and estimated by `datasketches`.

use datasketches::hll::HllSketch;

use crate::sighting::value_of;

/// So many bits of a hash may pick its register.
const MAX_LG_K: u32 = 12;
/// The bits that are left, plus one.
const MAX_RANK: u32 = crate::ValueHash::BITS - MAX_LG_K + 1;
const HEADER_BYTES: usize = 40;

/// All that a sketch of any size takes from a hash: a rank, over the bits that pick its register. Higher bits are ignored.
#[derive(Clone, Copy)]
pub(crate) struct Coupon(pub(crate) u32);

impl Coupon {
    /// Takes a word that ends in a hash.
    #[inline(always)]
    pub(crate) fn of(word: u64) -> Self {
        Self((u32::from(rank_of(word)) << MAX_LG_K) | (word as u32 % (1 << MAX_LG_K)))
    }

    /// A made-up hash with this coupon. Its free bits vary, so that such hashes spread over a set's slots.
    #[inline]
    pub(crate) fn hash(self) -> u64 {
        let register = u64::from(self.0 % (1 << MAX_LG_K));
        value_of((register << 1 | 1) << (MAX_LG_K - 1 + u32::from(self.rank())) | register)
    }

    #[inline(always)]
    fn rank(self) -> u8 {
        (self.0 >> MAX_LG_K) as u8 % 32
    }
}

#[inline(always)]
fn rank_of(word: u64) -> u8 {
    (word >> MAX_LG_K | 1 << (MAX_RANK - 1)).trailing_zeros() as u8 + 1
}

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
        self.set(word as usize & (self.registers() - 1), rank_of(word))
    }

    /// Clears it, and raises it by these.
    #[inline]
    pub(crate) fn refill(&mut self, coupons: impl Iterator<Item = Coupon>) {
        self.clear();
        let registers = &mut self.image[HEADER_BYTES..];
        // In locals, they need not be stored after each register.
        let mut sum = self.sum;
        let mut zeros = self.zeros;
        coupons.for_each(|coupon| {
            let register = &mut registers[coupon.0 as usize & (registers.len() - 1)];
            let old = std::mem::replace(register, coupon.rank().max(*register));
            sum -= (1 << MAX_RANK >> old) - (1 << MAX_RANK >> *register);
            zeros -= u32::from(old == 0);
        });
        self.sum = sum;
        self.zeros = zeros;
    }

    /// Takes away the coupons that are `gone`. Few registers rest on those, so few of the coupons `left` raise one.
    #[inline]
    pub(crate) fn mend(&mut self, gone: impl Iterator<Item = Coupon>, left: impl Iterator<Item = Coupon>) {
        let mask = self.registers() - 1;
        for coupon in gone {
            let register = &mut self.image[HEADER_BYTES + (coupon.0 as usize & mask)];
            if *register == coupon.rank() {
                self.sum += (1 << MAX_RANK) - (1 << MAX_RANK >> std::mem::take(register));
                self.zeros += 1;
            }
        }
        left.for_each(|coupon| {
            if self.register_of(coupon.0.into()) < coupon.rank() {
                self.set(coupon.0 as usize & mask, coupon.rank());
            }
        });
    }

    /// Takes a word that ends in a hash.
    #[inline(always)]
    pub(crate) fn register_of(&self, word: u64) -> u8 {
        self.image[HEADER_BYTES + (word as usize & (self.registers() - 1))]
    }

    /// Like [`Self::raise`], but quicker, for a sketch that will not be estimated.
    #[inline(always)]
    pub(crate) fn sift(&mut self, word: u64) -> bool {
        self.sift_rank(word as usize, rank_of(word))
    }

    #[inline(always)]
    pub(crate) fn sift_coupon(&mut self, coupon: Coupon) -> bool {
        self.sift_rank(coupon.0 as usize, coupon.rank())
    }

    #[inline(always)]
    fn sift_rank(&mut self, low_bits: usize, rank: u8) -> bool {
        let register = &mut self.image[HEADER_BYTES + (low_bits & (self.registers() - 1))];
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
    fn a_made_up_hash_has_its_coupon_at_every_rank() {
        for hash in (12..=38).flat_map(|zeros| [1, 77, 4095].map(|register| value_of(u64::MAX << zeros | register))) {
            let coupon = Coupon::of(hash);
            assert_eq!(Coupon::of(coupon.hash()).0, coupon.0);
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
