//! Reads the weights of one `FULLY_CONNECTED` operator.

use whorl_flatbuffer::{Damaged, Field, Table, scalars};

use super::{FLOAT32, Graph, Stop, TENSOR_SHAPE, TENSOR_TYPE, item};
use crate::network::{Activation, First, Layer, MAX_WIDTH};
use crate::quantised::QuantisedLayer;
use crate::shape::Shape;

const TENSOR_BUFFER: Field = Field(2);
const TENSOR_QUANTISATION: Field = Field(4);
const TENSOR_SPARSITY: Field = Field(6);
const QUANTISATION_SCALES: Field = Field(2);
const QUANTISATION_ZEROS: Field = Field(3);
const QUANTISATION_DIMENSION: Field = Field(6);
const OPERATOR_OPTIONS: Field = Field(4);
const OPTIONS_ACTIVATION: Field = Field(0);
const BUFFER_DATA: Field = Field(0);

const INT8: u8 = 9;
const MISFIT: Damaged = Damaged("a layer's weights do not fit its input and output");

pub(super) struct Dense {
    weights: Weights,
    biases: Vec<f32>,
    pub(super) activation: Activation,
}

/// One output's after another's.
enum Weights {
    Float(Vec<f32>),
    /// With a scale for each output.
    Quantised(Vec<i8>, Vec<f32>),
}

impl Dense {
    pub(super) fn read(graph: &Graph<'_>, operator: Table<'_>, constants: &[i32], inputs: usize) -> Result<Self, Stop> {
        let (weights, biases) = match *constants {
            [weights] | [weights, -1] => (weights, None),
            [weights, biases] => (weights, Some(biases)),
            _ => return Err(Damaged("a layer has no weights, or too many inputs").into()),
        };
        let tensor = item(&graph.tensors, weights)?;
        let outputs = match tensor.scalars::<u32>(TENSOR_SHAPE)?[..] {
            [outputs, columns] if outputs > 0 && columns as usize == inputs => outputs as usize,
            _ => return Err(MISFIT.into()),
        };
        if outputs > MAX_WIDTH {
            return unsupported(&format!("{outputs} outputs, more than {MAX_WIDTH}"));
        }
        // LiteRT rounds the input too, so a quantised model of three kinds stays there and keeps its results.
        let weights = if tensor.scalar(TENSOR_TYPE, FLOAT32)? == INT8 && graph.shape == Shape::FiveKinds {
            let integers = data(graph, tensor)?.iter().map(|byte| byte.cast_signed());
            Weights::Quantised(integers.collect(), scales(tensor, outputs)?)
        } else {
            Weights::Float(floats(graph, tensor)?)
        };
        let biases = biases.map_or(Ok(vec![0.0; outputs]), |biases| floats(graph, item(&graph.tensors, biases)?))?;
        let count = match &weights {
            Weights::Float(weights) => weights.len(),
            Weights::Quantised(weights, _) => weights.len(),
        };
        if count != outputs * inputs || biases.len() != outputs {
            return Err(MISFIT.into());
        }
        let options = operator.has(OPERATOR_OPTIONS).then(|| operator.table(OPERATOR_OPTIONS)).transpose()?;
        match options.map_or(Ok(0), |options| options.scalar::<u8>(OPTIONS_ACTIVATION, 0))? {
            0 => Ok(Self { weights, biases, activation: Activation::None }),
            1 => Ok(Self { weights, biases, activation: Activation::Relu }),
            _ => unsupported("an activation other than RELU"),
        }
    }

    pub(super) fn outputs(&self) -> usize {
        self.biases.len()
    }

    pub(super) fn into_first(self) -> First {
        match self.weights {
            Weights::Float(weights) => First::Float(Layer::new(&weights, &self.biases, self.activation)),
            Weights::Quantised(weights, scales) => {
                First::Quantised(QuantisedLayer::new(&weights, scales, self.biases, self.activation))
            }
        }
    }

    pub(super) fn into_layer(self) -> Result<Layer, Stop> {
        match self.weights {
            Weights::Float(weights) => Ok(Layer::new(&weights, &self.biases, self.activation)),
            Weights::Quantised(..) => unsupported("quantised weights after the first layer"),
        }
    }
}

fn unsupported<T>(what: &str) -> Result<T, Stop> {
    Err(Stop::Unsupported(format!("the operator FULLY_CONNECTED with {what}")))
}

fn data<'a>(graph: &Graph<'a>, tensor: Table<'a>) -> Result<&'a [u8], Stop> {
    if tensor.has(TENSOR_SPARSITY) {
        return unsupported("sparse weights");
    }
    match item(&graph.buffers, tensor.scalar(TENSOR_BUFFER, 0)?)?.bytes(BUFFER_DATA)? {
        [] => unsupported("weights that are computed, or stored apart"),
        bytes => Ok(bytes),
    }
}

fn floats<'a>(graph: &Graph<'a>, tensor: Table<'a>) -> Result<Vec<f32>, Stop> {
    if tensor.scalar(TENSOR_TYPE, FLOAT32)? != FLOAT32 {
        return unsupported("quantised weights");
    }
    finite(scalars(data(graph, tensor)?).collect())
}

fn scales(tensor: Table<'_>, outputs: usize) -> Result<Vec<f32>, Stop> {
    let quantisation = tensor.table(TENSOR_QUANTISATION)?;
    let is_symmetric = quantisation.scalars::<u64>(QUANTISATION_ZEROS)?.iter().all(|&zero| zero == 0);
    if !is_symmetric || quantisation.scalar::<i32>(QUANTISATION_DIMENSION, 0)? != 0 {
        return unsupported("weights that are not quantised symmetrically for each output");
    }
    match finite(quantisation.scalars(QUANTISATION_SCALES)?)? {
        scales if scales.len() == outputs => Ok(scales),
        scales if scales.len() == 1 => Ok(scales.repeat(outputs)),
        _ => Err(MISFIT.into()),
    }
}

fn finite(numbers: Vec<f32>) -> Result<Vec<f32>, Stop> {
    if numbers.iter().all(|it| it.is_finite()) { Ok(numbers) } else { Err(Damaged("a weight is not finite").into()) }
}
