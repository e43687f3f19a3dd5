use super::cursor::Cursor;
use super::field::{Field, Type};
use super::literal;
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
pub(super) enum Pick {
    Whole,
    Item(usize),
    Each,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Case {
    Lower,
    Upper,
}

const FUNCTIONS: [&str; 7] = ["lower", "upper", "len", "starts_with", "ends_with", "any", "all"];

impl Operand {
    /// What a rate limit counts by. Of an array that is the first item, since Cloudflare names a header without `[0]`.
    pub(crate) fn parse_key(text: &str) -> Result<Self, Mistake> {
        let mut cursor = Cursor::new(text);
        let mut operand = Self::parse(&mut cursor)?;
        cursor.end("the end", "give each field a string of its own, as in by = [\"ip.src\", \"http.host\"]")?;
        if operand.pick == Pick::Each {
            return Err(Mistake::new(0, "a rate limit cannot count by `[*]`", "write [0] for the first item"));
        }
        if operand.is_array() {
            operand.pick = Pick::Item(0);
        }
        Ok(operand)
    }

    pub(super) fn parse(cursor: &mut Cursor<'_>) -> Result<Self, Mistake> {
        let at = cursor.at();
        let name = cursor.word();
        if !name.starts_with(|char: char| char.is_ascii_alphabetic()) {
            return Err(
                cursor.expected("a field", "a comparison starts with its field, as in http.host eq \"a.example\"")
            );
        }
        cursor.advance(name.len());
        if cursor.eat("(") {
            return Self::call(cursor, name, at);
        }
        let unknown = || Mistake::unknown(at, "field", name, Field::names(), "see docs/rules.md#fields");
        let mut field = Field::named(name).ok_or_else(unknown)?;
        if let Field::Header(header) = &mut field {
            let help = "name a header, as in http.request.headers[\"accept\"][0]";
            cursor.expect("[", help)?;
            *header = String::from_utf8_lossy(&literal::text(cursor)?.bytes).to_ascii_lowercase();
            cursor.expect("]", help)?;
        }
        let pick = if field.is_array() && cursor.eat("[") { Pick::parse(cursor)? } else { Pick::Whole };
        let case = match field {
            Field::Host | Field::Ja3 | Field::Extension => Some(Case::Lower),
            Field::Country => Some(Case::Upper),
            _ => None,
        };
        Ok(Self { field, pick, case, is_length: false })
    }

    pub(crate) fn fields(&self) -> Vec<&Field> {
        vec![&self.field]
    }

    /// For messages.
    pub(super) fn name(&self) -> String {
        if self.is_length { format!("len({})", self.field.name()) } else { self.field.name().into() }
    }

    pub(super) fn kind(&self) -> Type {
        if self.is_length { Type::Number } else { self.field.kind() }
    }

    pub(super) fn is_array(&self) -> bool {
        self.field.is_array() && self.pick == Pick::Whole && !self.is_length
    }

    fn call(cursor: &mut Cursor<'_>, name: &str, at: usize) -> Result<Self, Mistake> {
        let case = match name {
            "lower" => Some(Case::Lower),
            "upper" => Some(Case::Upper),
            "len" => None,
            _ if FUNCTIONS.contains(&name) => {
                return Err(Mistake::new(at, format!("`{name}` cannot be used here"), "a field must come here"));
            }
            _ => {
                let help = format!("the functions are {}", FUNCTIONS.join(", "));
                return Err(Mistake::unknown(at, "function", name, FUNCTIONS, &help));
            }
        };
        let inner = cursor.nested(Self::parse)?;
        cursor.expect(")", "this function takes one field")?;
        match (case, inner.kind(), inner.is_array()) {
            (None, Type::Text, _) | (None, _, true) => Ok(Self { is_length: true, ..inner }),
            (Some(_), Type::Text, false) => Ok(Self { case, ..inner }),
            _ => Err(Mistake::new(at, format!("`{name}` takes a string"), "give it one; of an array, [0] or [*]")),
        }
    }
}

impl Pick {
    fn parse(cursor: &mut Cursor<'_>) -> Result<Self, Mistake> {
        let help = "write [0] for the first item, or [*] for each";
        let pick = if cursor.eat("*") {
            Self::Each
        } else {
            let index = cursor.word().parse().map_err(|_| cursor.expected("an index", help))?;
            cursor.advance(cursor.word().len());
            Self::Item(index)
        };
        cursor.expect("]", help)?;
        Ok(pick)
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
