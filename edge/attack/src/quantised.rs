//! A first layer with 8-bit weights, which adds up twice as many outputs an instruction as one with floats.

use crate::network::{Activation, MAX_WIDTH};

const LANES: usize = 32;
/// So many 8-bit weights cannot overflow a 16-bit sum.
const MAX_TERMS: usize = 256;

pub(crate) struct QuantisedLayer {
    inputs: usize,
    /// For each group of [`LANES`] outputs, a row for each input.
    rows: Vec<Row>,
    scales: Vec<f32>,
    biases: Vec<f32>,
    activation: Activation,
}

/// One cache line. The weights are widened ahead of time, since plain x86-64 has no instruction for that.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Row([i16; LANES]);

impl QuantisedLayer {
    /// `weights` has one output's after another's, as in the file. Each output has a scale and a bias.
    pub(crate) fn new(weights: &[i8], scales: Vec<f32>, biases: Vec<f32>, activation: Activation) -> Self {
        let inputs = weights.len() / biases.len();
        let mut rows = vec![Row::default(); biases.len().div_ceil(LANES) * inputs];
        for (output, weights) in weights.chunks_exact(inputs).enumerate() {
            let group = &mut rows[output / LANES * inputs..];
            group.iter_mut().zip(weights).for_each(|(row, &weight)| row.0[output % LANES] = weight.into());
        }
        Self { inputs, rows, scales, biases, activation }
    }

    /// Gives the number of outputs.
    #[inline]
    pub(crate) fn run(&self, grams: &[u16], output: &mut [f32; MAX_WIDTH]) -> usize {
        let output = &mut output[..self.biases.len()];
        output.copy_from_slice(&self.biases);
        for (group, (lanes, scales)) in output.chunks_mut(LANES).zip(self.scales.chunks(LANES)).enumerate() {
            for grams in grams.chunks(MAX_TERMS) {
                let sums = sum(&self.rows[group * self.inputs..][..self.inputs], grams);
                lanes
                    .iter_mut()
                    .zip(scales)
                    .zip(&sums.0)
                    .for_each(|((lane, scale), &sum)| *lane += scale * f32::from(sum));
            }
        }
        self.activation.apply(output);
        output.len()
    }
}

/// Apart, so that the sums stay in vector registers.
#[inline(never)]
fn sum(rows: &[Row], grams: &[u16]) -> Row {
    let mut sums = Row::default();
    for &gram in grams {
        let row = &rows[usize::from(gram)];
        sums.0 = std::array::from_fn(|lane| sums.0[lane].wrapping_add(row.0[lane]));
    }
    sums
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn many_grams_do_not_overflow_the_sums() {
        let layer = QuantisedLayer::new(&[127, 1, -128, 2], vec![1.0, 0.5], vec![1.0, 0.0], Activation::None);
        let mut output = [0.0; MAX_WIDTH];
        assert_eq!(layer.run(&[0; 1000], &mut output), 2);
        assert_eq!(output[..2], [127_001.0, -64_000.0]);
    }
}
