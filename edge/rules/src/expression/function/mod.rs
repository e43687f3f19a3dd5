//! Functions, other than those that [`Operand`] and [`Comparison`](super::Comparison) apply themselves. To add one,
//! read its arguments in `signature.rs`, and give it a [`Transform`] if it has one input.

mod arguments;
pub(super) mod coding;
mod json;
mod replace;
mod signature;
mod token;
mod transform;

use memchr::memmem;

pub(super) use self::signature::NAMES;
use self::token::TimedHmac;
use self::transform::Transform;
use super::field::Type;
use super::operand::Operand;
use super::pick::Pick;
use super::reader::Reader;
use super::value::{Bytes, Owned, Value};

/// A function with its arguments.
#[derive(Debug)]
pub(crate) struct Call {
    pub(super) name: &'static str,
    /// Those arguments that depend on the request.
    pub(super) inputs: Vec<Operand>,
    function: Function,
    /// Two calls are the same if they are written the same.
    written: String,
    /// How many times longer than a field the result can be.
    growth: usize,
}

#[derive(Debug)]
enum Function {
    /// A literal in the place of an input.
    Constant(Box<Owned>),
    /// Of one value, or of each item of an array.
    Transform(Transform),
    ConcatTexts,
    ConcatArrays,
    Join(Vec<u8>),
    Split {
        separator: Vec<u8>,
        limit: usize,
    },
    /// Also `has_key`, on a map's names.
    HasValue,
    TimedHmac(Box<TimedHmac>),
}

impl Call {
    /// Of an array, its items' type.
    pub(super) fn kind(&self) -> Type {
        match &self.function {
            Function::Constant(constant) if constant.value().text().is_none() => Type::Number,
            Function::Transform(transform) => transform.kind(),
            Function::ConcatArrays => self.inputs[0].kind(),
            Function::HasValue | Function::TimedHmac(_) => Type::Flag,
            Function::Constant(_) | Function::ConcatTexts | Function::Join(_) | Function::Split { .. } => Type::Text,
        }
    }

    pub(super) fn is_array(&self) -> bool {
        self.is_mapped() || matches!(self.function, Function::ConcatArrays | Function::Split { .. })
    }

    /// Whether it is applied to each item of an array.
    pub(super) fn is_mapped(&self) -> bool {
        matches!(self.function, Function::Transform(_)) && self.inputs[0].pick == Pick::Each
    }

    /// See [`Operand::outline`].
    pub(super) fn outline(&self) -> Option<String> {
        match &self.function {
            Function::Constant(constant) => Some(constant.value().text()?.iter().copied().map(char::from).collect()),
            Function::ConcatTexts => Some(self.inputs.iter().map(Operand::outline).collect()),
            Function::Transform(Transform::Replace(replacement)) => Some(replacement.outline()),
            _ => None,
        }
    }

    /// None if the result is absent, or is an array.
    pub(super) fn evaluate(&self, reader: &mut Reader<'_>) -> Option<Owned> {
        let mut text = Bytes::new();
        match (&self.function, &self.inputs[..]) {
            (Function::Constant(constant), _) => return Some(Owned::clone(constant)),
            (Function::Transform(transform), [input]) => return transform.apply(reader.read(input)?),
            (Function::HasValue, [array, wanted]) => {
                let wanted = Owned::from(reader.read(wanted)?);
                let mut is_found = false;
                reader.each(array, |item| is_found |= item == wanted.value())?;
                return Some(Owned::flag(is_found));
            }
            (Function::TimedHmac(hmac), [token, now]) => {
                let Value::Number(now) = reader.read(now)? else { return None };
                return Some(Owned::flag(hmac.accepts(reader.read(token)?.text()?, now)));
            }
            (Function::ConcatTexts, inputs) => {
                for input in inputs {
                    reader.read(input).unwrap_or(Value::Text(b"")).write_to(&mut text);
                }
            }
            (Function::Join(separator), [array]) => {
                let mut before: &[u8] = b"";
                reader.each(array, |item| {
                    text.extend_from_slice(std::mem::replace(&mut before, separator));
                    item.write_to(&mut text);
                })?;
            }
            _ => return None,
        }
        Some(Owned::Text(text))
    }

    /// None if the result is absent, or is no array.
    pub(super) fn each(&self, reader: &mut Reader<'_>, visit: &mut dyn FnMut(Value<'_>)) -> Option<()> {
        match (&self.function, &self.inputs[..]) {
            (Function::Transform(transform), [array]) => reader.each(array, |item| {
                if let Some(result) = transform.apply(item) {
                    visit(result.value());
                }
            }),
            (Function::ConcatArrays, arrays) => {
                arrays.iter().fold(None, |present, array| reader.each(array, &mut *visit).or(present))
            }
            (Function::Split { separator, limit }, [input]) => {
                let text = reader.read(input)?.text()?;
                let mut start = 0;
                for end in memmem::find_iter(text, separator).take(limit - 1) {
                    visit(Value::Text(&text[start..end]));
                    start = end + separator.len();
                }
                visit(Value::Text(&text[start..]));
                Some(())
            }
            _ => None,
        }
    }
}

impl PartialEq for Call {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name && self.written == other.written
    }
}
