//! Runs a chain of dense layers on a sparse input.

use crate::attack::KINDS;

/// The most outputs that a layer may have, so that they fit on the stack.
pub(crate) const MAX_WIDTH: usize = 128;

const LANES: usize = 16;

pub(crate) struct Network {
    first: Layer,
    rest: Vec<Layer>,
}

impl Network {
    /// Each layer must take as many inputs as the one before it has outputs.
    pub(crate) fn new(first: Layer, rest: Vec<Layer>) -> Self {
        Self { first, rest }
    }

    /// Every gram must be below the first layer's number of inputs.
    pub(crate) fn predict(&self, grams: &[u16]) -> [f32; KINDS] {
        let mut input = &mut [0.0; MAX_WIDTH];
        let mut output = &mut [0.0; MAX_WIDTH];
        // The input is a count of grams, so its product with the weights is the sum of one row for each.
        self.first.run(output, |sum, rows| grams.iter().for_each(|&gram| sum.add(&rows[usize::from(gram)], 1.0)));
        for layer in &self.rest {
            std::mem::swap(&mut input, &mut output);
            layer.run(output, |sum, rows| rows.iter().zip(input.iter()).for_each(|(row, &by)| sum.add(row, by)));
        }
        std::array::from_fn(|kind| output[kind])
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Activation {
    None,
    Relu,
    Logistic,
}

pub(crate) struct Layer {
    inputs: usize,
    pub(crate) outputs: usize,
    /// For each group of [`LANES`] outputs, a row for each input.
    rows: Vec<Row>,
    biases: Vec<Row>,
    pub(crate) activation: Activation,
}

impl Layer {
    /// `weights` has one output's after another's, as in the file.
    pub(crate) fn new(weights: &[f32], biases: &[f32], activation: Activation) -> Self {
        let outputs = biases.len();
        let inputs = weights.len() / biases.len();
        let groups = outputs.div_ceil(LANES);
        let rows = vec![Row::default(); groups * inputs];
        let zeros = vec![Row::default(); groups];
        let mut layer = Self { inputs, outputs, rows, biases: zeros, activation };
        for (output, (weights, &bias)) in weights.chunks_exact(inputs).zip(biases).enumerate() {
            let group = output / LANES;
            let lane = output % LANES;
            layer.biases[group].0[lane] = bias;
            layer.rows[group * inputs..].iter_mut().zip(weights).for_each(|(row, &weight)| row.0[lane] = weight);
        }
        layer
    }

    #[inline]
    fn run(&self, output: &mut [f32; MAX_WIDTH], add_rows: impl Fn(&mut Row, &[Row])) {
        for (group, (&bias, lanes)) in self.biases.iter().zip(output.as_chunks_mut::<LANES>().0).enumerate() {
            let mut sum = bias;
            add_rows(&mut sum, &self.rows[group * self.inputs..][..self.inputs]);
            *lanes = if self.activation == Activation::Relu { sum.0.map(|it| it.max(0.0)) } else { sum.0 };
        }
        if self.activation == Activation::Logistic {
            output[..self.outputs].iter_mut().for_each(|it| *it = 1.0 / (1.0 + (-*it).exp()));
        }
    }
}

/// One cache line.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Row([f32; LANES]);

impl Row {
    #[inline]
    fn add(&mut self, other: &Self, times: f32) {
        self.0 = std::array::from_fn(|lane| self.0[lane] + other.0[lane] * times);
    }
}
