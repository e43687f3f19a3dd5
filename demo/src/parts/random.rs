//! Randomness that can be addressed by number, and the distributions drawn from it.

use fastrand::Rng;

/// A seed for item `index` of whatever `seed` stands for. For one seed, no two indexes give the same result.
pub fn derive(seed: u64, index: u64) -> u64 {
    split_mix(split_mix(seed) ^ index)
}

/// The generator for item `index`, whichever items were generated before it.
pub fn stream(seed: u64, index: u64) -> Rng {
    Rng::with_seed(derive(seed, index))
}

fn split_mix(value: u64) -> u64 {
    let value = value.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let value = (value ^ (value >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let value = (value ^ (value >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    value ^ (value >> 31)
}

pub trait Draw {
    fn percent(&mut self, chance: u32) -> bool;

    fn pick<T: Copy>(&mut self, items: &[T]) -> T;

    /// One of the items, in proportion to the number before it.
    fn weighted<T: Copy>(&mut self, items: &[(u32, T)]) -> T;

    /// A number below `bound`. Half of the draws fall in the lowest eighth.
    fn skewed(&mut self, bound: u32) -> u32;

    /// A Poisson count. Takes time in proportion to `mean`.
    fn arrivals(&mut self, mean: f64) -> u32;
}

impl Draw for Rng {
    fn percent(&mut self, chance: u32) -> bool {
        self.u32(..100) < chance
    }

    fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.u32(..items.len() as u32) as usize]
    }

    fn weighted<T: Copy>(&mut self, items: &[(u32, T)]) -> T {
        let mut point = self.u32(..items.iter().map(|(weight, _)| weight).sum::<u32>());
        for &(weight, item) in items {
            if point < weight {
                return item;
            }
            point -= weight;
        }
        unreachable!("the point is below the sum of the weights")
    }

    fn skewed(&mut self, bound: u32) -> u32 {
        let unit = self.f64();
        (unit * unit * unit * f64::from(bound)) as u32
    }

    fn arrivals(&mut self, mean: f64) -> u32 {
        let floor = (-mean).exp();
        let mut product = self.f64();
        let mut count = 0;
        while product > floor {
            product *= self.f64();
            count += 1;
        }
        count
    }
}
