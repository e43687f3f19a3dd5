//! Reads a `.tflite` file into a [`Network`], or says what in it needs LiteRT.

mod dense;

use whorl_flatbuffer::{Buffer, Damaged, Field, Table};

use self::dense::Dense;
use crate::error::Error;
use crate::network::{Activation, Network};
use crate::shape::Shape;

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
const OPERATOR_CODE: Field = Field(0);
const OPERATOR_INPUTS: Field = Field(1);
const OPERATOR_OUTPUTS: Field = Field(2);

const FLOAT32: u8 = 0;
/// The names of the built-in operators, in the order of their numbers.
const OPERATORS: &str = include_str!("../../data/operators.txt");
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

/// The shape whose input the model has. An input of neither shape is held against the newer one.
pub(crate) fn shape(file: &[u8]) -> Result<Shape, Error> {
    if file.get(4..8) != Some(b"TFL3") {
        return Err(Error::NotAModel);
    }
    let buffer = Buffer::new(file);
    let main = item(&buffer.root()?.tables(MODEL_GRAPHS)?, 0)?;
    let Some(&input) = main.scalars::<i32>(GRAPH_INPUTS)?.first() else { return Ok(Shape::FiveKinds) };
    let dimensions = item(&main.tables(GRAPH_TENSORS)?, input)?.scalars::<u32>(TENSOR_SHAPE)?;
    let is_of_three = dimensions.last() == Some(&(Shape::ThreeKinds.inputs() as u32));
    Ok(if is_of_three { Shape::ThreeKinds } else { Shape::FiveKinds })
}

pub(crate) fn read(file: &[u8]) -> Result<Network, Stop> {
    let shape = shape(file).map_err(Stop::Refused)?;
    let buffer = Buffer::new(file);
    let model = buffer.root()?;
    let main = item(&model.tables(MODEL_GRAPHS)?, 0)?;
    let graph = Graph { shape, tensors: main.tables(GRAPH_TENSORS)?, buffers: model.tables(MODEL_BUFFERS)? };
    let input = graph.end("input", &main.scalars(GRAPH_INPUTS)?, shape.inputs())?;
    let output = graph.end("output", &main.scalars(GRAPH_OUTPUTS)?, shape.kinds())?;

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

struct Graph<'a> {
    shape: Shape,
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
        let mut layers = Vec::<Dense>::new();
        let mut flowing = input;
        let mut width = self.shape.inputs();
        for &(operator, activation) in steps {
            let inputs = operator.scalars::<i32>(OPERATOR_INPUTS)?;
            match (inputs.split_first(), &operator.scalars::<i32>(OPERATOR_OUTPUTS)?[..], activation) {
                (Some((&from, constants)), &[to], None) if from == flowing => {
                    let layer = Dense::read(self, operator, constants, width)?;
                    flowing = to;
                    width = layer.outputs();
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
        if width != self.shape.kinds() {
            return Err(Damaged("the last layer does not fit the output").into());
        }
        let first = layers.remove(0).into_first();
        Ok(Network::new(first, layers.into_iter().map(Dense::into_layer).collect::<Result<_, _>>()?))
    }
}
