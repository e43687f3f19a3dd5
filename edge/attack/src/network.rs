//! Runs a chain of dense layers on a sparse input.

use crate::attack::KINDS;
use crate::quantised::QuantisedLayer;

/// The most outputs that a layer may have, so that they fit on the stack.
pub(crate) const MAX_WIDTH: usize = 128;

const LANES: usize = 16;

pub(crate) struct Network {
    first: First,
    rest: Vec<Layer>,
}

/// The layer that takes the grams.
pub(crate) enum First {
    Float(Layer),
    Quantised(QuantisedLayer),
}

impl Network {
    /// Each layer must take as many inputs as the one before it has outputs.
    pub(crate) fn new(first: First, rest: Vec<Layer>) -> Self {
        Self { first, rest }
    }

    /// Every gram must be below the first layer's number of inputs. An output that the last layer lacks is 0.
    pub(crate) fn predict(&self, grams: &[u16]) -> [f32; KINDS] {
        let mut input = &mut [0.0; MAX_WIDTH];
        let mut output = &mut [0.0; MAX_WIDTH];
        // The input is a count of grams, so its product with the weights is the sum of one row for each.
        let mut outputs = match &self.first {
            First::Float(layer) => {
                layer.run(output, |sum, rows| grams.iter().for_each(|&gram| sum.add(&rows[usize::from(gram)], 1.0)));
                layer.outputs
            }
            First::Quantised(layer) => layer.run(grams, output),
        };
        for layer in &self.rest {
            std::mem::swap(&mut input, &mut output);
            layer.run(output, |sum, rows| rows.iter().zip(input.iter()).for_each(|(row, &by)| sum.add(row, by)));
            outputs = layer.outputs;
        }
        std::array::from_fn(|kind| if kind < outputs { output[kind] } else { 0.0 })
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Activation {
    None,
    Relu,
    Logistic,
}

impl Activation {
    #[inline]
    pub(crate) fn apply(self, outputs: &mut [f32]) {
        match self {
            Self::None => {}
            Self::Relu => outputs.iter_mut().for_each(|it| *it = it.max(0.0)),
            Self::Logistic => outputs.iter_mut().for_each(|it| *it = 1.0 / (1.0 + (-*it).exp())),
        }
    }
}

pub(crate) struct Layer {
    inputs: usize,
    outputs: usize,
    /// For each group of [`LANES`] outputs, a row for each input.
    rows: Vec<Row>,
    biases: Vec<Row>,
    activation: Activation,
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
            *lanes = sum.0;
        }
        self.activation.apply(&mut output[..self.outputs]);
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
