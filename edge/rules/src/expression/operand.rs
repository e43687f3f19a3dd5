use std::sync::Arc;

use smallvec::SmallVec;

use super::cursor::Cursor;
use super::field::{Field, Type};
use super::function::{self, Call};
use super::pattern::RegexBudget;
use super::pick::Pick;
use super::refused;
use super::value::Value;
use crate::mistake::Mistake;

/// The left side of a comparison: a field, and what is done to it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Operand {
    pub(super) field: Field,
    pub(super) pick: Pick,
    pub(super) case: Option<Case>,
    pub(super) is_length: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Case {
    Lower,
    Upper,
}

/// In an outline, what depends on the request.
pub(crate) const GAP: char = '\0';

/// Those that are no [`Call`].
const FUNCTIONS: [&str; 7] = ["lower", "upper", "len", "starts_with", "ends_with", "any", "all"];

impl Operand {
    /// What a rate limit counts by. Of an array that is the first item, since Cloudflare names a header without `[0]`.
    pub(crate) fn parse_key(text: &str, budget: &mut RegexBudget) -> Result<Self, Mistake> {
        let mut cursor = Cursor::new(text);
        let mut operand = Self::parse(&mut cursor, budget)?;
        cursor.end("the end", "give each field a string of its own, as in by = [\"ip.src\", \"http.host\"]")?;
        if operand.pick == Pick::Each {
            return Err(Mistake::new(0, "a rate limit cannot count by `[*]`", "write [0] for the first item"));
        }
        if operand.is_array() {
            operand.pick = Pick::Item(0);
        }
        Ok(operand)
    }

    /// An expression whose value is one string.
    pub(crate) fn parse_text(text: &str, budget: &mut RegexBudget) -> Result<Self, Mistake> {
        let help = r#"write one such as concat("https://example.com", http.request.uri.path)"#;
        let mut cursor = Cursor::new(text);
        if ["/", "\"", "http://", "https://"].iter().any(|start| cursor.rest().starts_with(start)) {
            return Err(Mistake::new(0, "this is not an expression", "for a fixed URL or path, name the key `url`"));
        }
        let operand = Self::parse(&mut cursor, budget)?;
        cursor.end("the end", help)?;
        if operand.kind() != Type::Text || operand.is_array() || operand.pick == Pick::Each {
            return Err(Mistake::new(0, format!("`{}` does not give one string", operand.name()), help));
        }
        Ok(operand)
    }

    /// The text that it spells out, with a [`GAP`] for each part that it does not.
    pub(crate) fn outline(&self) -> String {
        self.call().and_then(Call::outline).unwrap_or_else(|| GAP.into())
    }

    pub(super) fn parse(cursor: &mut Cursor<'_>, budget: &mut RegexBudget) -> Result<Self, Mistake> {
        let at = cursor.at();
        let name = cursor.word();
        if !name.starts_with(|char: char| char.is_ascii_alphabetic()) {
            return Err(
                cursor.expected("a field", "a comparison starts with its field, as in http.host eq \"a.example\"")
            );
        }
        cursor.advance(name.len());
        if cursor.eat("(") {
            let mut operand = cursor.nested(|cursor| Self::parse_call(cursor, budget, name, at))?;
            if operand.is_array() || operand.pick == Pick::Each {
                operand.pick = Pick::parse(cursor)?.unwrap_or(operand.pick);
            }
            return Ok(operand);
        }
        let unknown = || Mistake::unknown(at, "field", name, Field::names(), "see docs/rule-fields.md");
        let mut field = Field::named(name).ok_or_else(|| refused::mistake(name, at).unwrap_or_else(unknown))?;
        let pick = Pick::parse_after(&mut field, name, cursor)?;
        Ok(Self { pick, ..Self::of(field) })
    }

    pub(super) fn of(field: Field) -> Self {
        Self { case: field.case(), field, pick: Pick::Whole, is_length: false }
    }

    pub(super) fn of_call(call: Call) -> Self {
        let pick = if call.is_mapped() { Pick::Each } else { Pick::Whole };
        Self { pick, ..Self::of(Field::Call(Arc::new(call))) }
    }

    pub(super) fn call(&self) -> Option<&Call> {
        let Field::Call(call) = &self.field else { return None };
        Some(call)
    }

    /// All that it reads, also through functions.
    pub(crate) fn fields(&self) -> Vec<&Field> {
        self.call().map_or_else(|| vec![&self.field], |call| call.inputs.iter().flat_map(Self::fields).collect())
    }

    /// For messages.
    pub(super) fn name(&self) -> String {
        match self.call() {
            _ if self.is_length => "len(…)".into(),
            Some(call) => format!("{}(…)", call.name),
            None => self.field.name().into(),
        }
    }

    pub(super) fn kind(&self) -> Type {
        if self.is_length { Type::Number } else { self.field.kind() }
    }

    pub(super) fn is_array(&self) -> bool {
        self.field.is_array() && self.pick == Pick::Whole && !self.is_length
    }

    /// Applies `lower`, `upper` or `len` to the field's value, or to one of its items.
    pub(super) fn finish<'v, const N: usize>(&self, value: Value<'v>, scratch: &'v mut SmallVec<[u8; N]>) -> Value<'v> {
        match (value, self.case) {
            (Value::Text(text), _) if self.is_length => Value::Number(text.len() as f64),
            (Value::Text(text), Some(case)) => {
                scratch.clear();
                scratch.extend_from_slice(text);
                case.apply(scratch);
                Value::Text(scratch)
            }
            _ => value,
        }
    }

    fn parse_call(cursor: &mut Cursor<'_>, budget: &mut RegexBudget, name: &str, at: usize) -> Result<Self, Mistake> {
        if let Some(function) = function::NAMES.into_iter().find(|(known, _)| *known == name) {
            return Call::parse(function, cursor, budget).map(Self::of_call);
        }
        let case = match name {
            "lower" => Some(Case::Lower),
            "upper" => Some(Case::Upper),
            "len" => None,
            _ if FUNCTIONS.contains(&name) => {
                return Err(Mistake::new(at, format!("`{name}` cannot be used here"), "a field must come here"));
            }
            _ => {
                let known = FUNCTIONS.into_iter().chain(function::NAMES.map(|(name, _)| name));
                let unknown = || Mistake::unknown(at, "function", name, known, "see docs/rule-fields.md#functions");
                return Err(refused::mistake(name, at).unwrap_or_else(unknown));
            }
        };
        let inner = Self::parse(cursor, budget)?;
        cursor.expect(")", "this function takes one field")?;
        match (case, inner.kind(), inner.is_array()) {
            (None, Type::Text, _) | (None, _, true) => Ok(Self { is_length: true, ..inner }),
            (Some(_), Type::Text, false) => Ok(Self { case, ..inner }),
            _ => Err(Mistake::new(at, format!("`{name}` takes a string"), "give it one; of an array, [0] or [*]")),
        }
    }
}

impl Case {
    pub(super) fn apply(self, text: &mut [u8]) {
        match self {
            Self::Lower => text.make_ascii_lowercase(),
            Self::Upper => text.make_ascii_uppercase(),
        }
    }
}
