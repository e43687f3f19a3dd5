//! Reads a `.tflite` file into a [`Network`], or says what in it needs LiteRT.

use whorl_flatbuffer::{Buffer, Damaged, Field, Table, scalars};

use crate::attack::KINDS;
use crate::error::Error;
use crate::features::INPUTS;
use crate::network::{Activation, Layer, MAX_WIDTH, Network};

// Where the fields are in the tables of TensorFlow Lite's schema.
const MODEL_CODES: Field = Field(1);
const MODEL_GRAPHS: Field = Field(2);
const MODEL_BUFFERS: Field = Field(4);
const CODE_OLD_NUMBER: Field = Field(0);
const CODE_CUSTOM_NAME: Field = Field(1);
const CODE_NUMBER: Field = Field(3);
const GRAPH_TENSORS: Field = Field(0);
const GRAPH_INPUTS: Field = Field(1);
const GRAPH_OUTPUTS: Field = Field(2);
const GRAPH_OPERATORS: Field = Field(3);
const TENSOR_SHAPE: Field = Field(0);
const TENSOR_TYPE: Field = Field(1);
const TENSOR_BUFFER: Field = Field(2);
const TENSOR_SPARSITY: Field = Field(6);
const OPERATOR_CODE: Field = Field(0);
const OPERATOR_INPUTS: Field = Field(1);
const OPERATOR_OUTPUTS: Field = Field(2);
const OPERATOR_OPTIONS: Field = Field(4);
const OPTIONS_ACTIVATION: Field = Field(0);
const BUFFER_DATA: Field = Field(0);

const FLOAT32: u8 = 0;
/// The names of the built-in operators, in the order of their numbers.
const OPERATORS: &str = include_str!("../data/operators.txt");
/// Layers may share their weights, so the file's size does not bound them.
const MAX_OPERATORS: usize = 64;

/// Why a file gave no network.
pub(crate) enum Stop {
    Refused(Error),
    /// The model has the right input and output, and this in between.
    Unsupported(String),
}

impl From<Damaged> for Stop {
    fn from(damage: Damaged) -> Self {
        Self::Refused(damage.into())
    }
}

pub(crate) fn read(file: &[u8]) -> Result<Network, Stop> {
    if file.get(4..8) != Some(b"TFL3") {
        return Err(Stop::Refused(Error::NotAModel));
    }
    let buffer = Buffer::new(file);
    let model = buffer.root()?;
    let main = item(&model.tables(MODEL_GRAPHS)?, 0)?;
    let graph = Graph { tensors: main.tables(GRAPH_TENSORS)?, buffers: model.tables(MODEL_BUFFERS)? };
    let input = graph.end("input", &main.scalars(GRAPH_INPUTS)?, INPUTS)?;
    let output = graph.end("output", &main.scalars(GRAPH_OUTPUTS)?, KINDS)?;

    let codes = model.tables(MODEL_CODES)?;
    let operators = main.tables(GRAPH_OPERATORS)?;
    let mut steps = Vec::new();
    for operator in operators {
        let activation = match name(item(&codes, operator.scalar(OPERATOR_CODE, 0)?)?)? {
            "FULLY_CONNECTED" => None,
            "RELU" => Some(Activation::Relu),
            "LOGISTIC" => Some(Activation::Logistic),
            other => return Err(Stop::Unsupported(format!("the operator {}", other.escape_debug()))),
        };
        steps.push((operator, activation));
    }
    graph.chain(&steps, input, output)
}

fn name(code: Table<'_>) -> Result<&str, Damaged> {
    let number = code.scalar::<u32>(CODE_NUMBER, 0)?.max(code.scalar::<u8>(CODE_OLD_NUMBER, 0)?.into());
    match OPERATORS.split_ascii_whitespace().nth(number as usize) {
        Some("CUSTOM") => code.text(CODE_CUSTOM_NAME),
        name => Ok(name.unwrap_or("of a later version of the format")),
    }
}

fn item<'a>(tables: &[Table<'a>], index: i32) -> Result<Table<'a>, Damaged> {
    let found = usize::try_from(index).ok().and_then(|index| tables.get(index));
    found.copied().ok_or(Damaged("it refers to a graph, operator, tensor or buffer that it lacks"))
}

fn unsupported<T>(what: &str) -> Result<T, Stop> {
    Err(Stop::Unsupported(format!("the operator FULLY_CONNECTED with {what}")))
}

struct Graph<'a> {
    tensors: Vec<Table<'a>>,
    buffers: Vec<Table<'a>>,
}

impl Graph<'_> {
    /// Checks the model's input or output, and gives its tensor.
    fn end(&self, end: &'static str, indices: &[i32], width: usize) -> Result<i32, Stop> {
        let refuse = |found| Err(Stop::Refused(Error::Interface { end, width, found }));
        let &[index] = indices else { return refuse(format!("{} tensors", indices.len())) };
        let tensor = item(&self.tensors, index)?;
        match (tensor.scalar(TENSOR_TYPE, FLOAT32)?, tensor.scalars::<i32>(TENSOR_SHAPE)?) {
            (FLOAT32, shape) if shape == [1, width as i32] => Ok(index),
            (FLOAT32, shape) => refuse(format!("of shape {shape:?}")),
            (other, _) => refuse(format!("of type number {other}")),
        }
    }

    /// A step is a dense layer, or else the activation of the layer before it.
    fn chain(&self, steps: &[(Table<'_>, Option<Activation>)], input: i32, output: i32) -> Result<Network, Stop> {
        let no_chain = || Stop::Unsupported("operators that are not a chain of layers with one activation each".into());
        if steps.len() > MAX_OPERATORS {
            return Err(Stop::Unsupported(format!("{} operators, more than {MAX_OPERATORS}", steps.len())));
        }
        let mut layers = Vec::<Layer>::new();
        let mut flowing = input;
        let mut width = INPUTS;
        for &(operator, activation) in steps {
            let inputs = operator.scalars::<i32>(OPERATOR_INPUTS)?;
            match (inputs.split_first(), &operator.scalars::<i32>(OPERATOR_OUTPUTS)?[..], activation) {
                (Some((&from, constants)), &[to], None) if from == flowing => {
                    let layer = self.layer(operator, constants, width)?;
                    flowing = to;
                    width = layer.outputs;
                    layers.push(layer);
                }
                (Some((&from, [])), &[to], Some(activation)) if from == flowing => {
                    let layer = layers.last_mut().filter(|it| it.activation == Activation::None);
                    layer.ok_or_else(no_chain)?.activation = activation;
                    flowing = to;
                }
                _ => return Err(no_chain()),
            }
        }
        if flowing != output {
            return Err(no_chain());
        }
        if width != KINDS {
            return Err(Damaged("the last layer does not fit the output").into());
        }
        Ok(Network::new(layers.remove(0), layers))
    }

    fn layer(&self, operator: Table<'_>, constants: &[i32], inputs: usize) -> Result<Layer, Stop> {
        let (weights, biases) = match *constants {
            [weights] | [weights, -1] => (weights, None),
            [weights, biases] => (weights, Some(biases)),
            _ => return Err(Damaged("a layer has no weights, or too many inputs").into()),
        };
        let misfit = Damaged("a layer's weights do not fit its input and output");
        let outputs = match item(&self.tensors, weights)?.scalars::<u32>(TENSOR_SHAPE)?[..] {
            [outputs, columns] if outputs > 0 && columns as usize == inputs => outputs as usize,
            _ => return Err(misfit.into()),
        };
        if outputs > MAX_WIDTH {
            return unsupported(&format!("{outputs} outputs, more than {MAX_WIDTH}"));
        }
        let weights = self.constant(weights)?;
        let biases = biases.map_or(Ok(vec![0.0; outputs]), |biases| self.constant(biases))?;
        if weights.len() != outputs * inputs || biases.len() != outputs {
            return Err(misfit.into());
        }
        let options = operator.has(OPERATOR_OPTIONS).then(|| operator.table(OPERATOR_OPTIONS)).transpose()?;
        match options.map_or(Ok(0), |options| options.scalar::<u8>(OPTIONS_ACTIVATION, 0))? {
            0 => Ok(Layer::new(&weights, &biases, Activation::None)),
            1 => Ok(Layer::new(&weights, &biases, Activation::Relu)),
            _ => unsupported("an activation other than RELU"),
        }
    }

    fn constant(&self, index: i32) -> Result<Vec<f32>, Stop> {
        let tensor = item(&self.tensors, index)?;
        if tensor.scalar(TENSOR_TYPE, FLOAT32)? != FLOAT32 || tensor.has(TENSOR_SPARSITY) {
            return unsupported("quantised or sparse weights");
        }
        let bytes = item(&self.buffers, tensor.scalar(TENSOR_BUFFER, 0)?)?.bytes(BUFFER_DATA)?;
        if bytes.is_empty() {
            return unsupported("weights that are computed, or stored apart");
        }
        let numbers: Vec<f32> = scalars(bytes).collect();
        if numbers.iter().all(|it| it.is_finite()) {
            Ok(numbers)
        } else {
            Err(Damaged("a weight is not finite").into())
        }
    }
}
