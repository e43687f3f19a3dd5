//! Cloudflare's Rules language. To add a field, name it in `field.rs` and read it in `reader.rs`.

mod comparison;
mod cursor;
mod field;
mod lists;
mod literal;
mod operand;
mod pattern;
mod reader;
mod spelling;
mod test;
mod uri;

use self::comparison::Comparison;
use self::cursor::Cursor;
pub(crate) use self::field::Field;
pub(crate) use self::lists::Lists;
pub(crate) use self::operand::Operand;
pub(crate) use self::pattern::RegexBudget;
pub(crate) use self::reader::{Buffer, Reader, Value};
pub use self::uri::bare_host;
pub(crate) use self::uri::other_reading;
use crate::mistake::Mistake;

/// A chain of one operator is a list, so the tree is only as deep as its parentheses.
#[derive(Debug)]
pub(crate) enum Expression {
    Constant(bool),
    Comparison(Box<Comparison>),
    Not(Box<Self>),
    Chain(Joint, Vec<Self>),
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Joint {
    Or,
    Xor,
    And,
}

/// From the one that binds most loosely.
const JOINTS: [(Joint, [&str; 2]); 3] =
    [(Joint::Or, ["or", "||"]), (Joint::Xor, ["xor", "^^"]), (Joint::And, ["and", "&&"])];

impl Expression {
    pub(crate) fn parse(text: &str, lists: &Lists, budget: &mut RegexBudget) -> Result<Self, Mistake> {
        let mut cursor = Cursor::new(text);
        cursor.lists = Some(lists);
        let expression = Self::chain(&mut cursor, budget, 0)?;
        cursor.end("`and`, `or` or the end", "join comparisons with and, or or xor, in lower case")?;
        Ok(expression)
    }

    pub(crate) fn holds(&self, reader: &mut Reader<'_>) -> bool {
        match self {
            Self::Constant(holds) => *holds,
            Self::Comparison(comparison) => comparison.holds(reader),
            Self::Not(inner) => !inner.holds(reader),
            Self::Chain(Joint::Or, parts) => parts.iter().any(|part| part.holds(reader)),
            Self::Chain(Joint::Xor, parts) => parts.iter().fold(false, |odd, part| odd ^ part.holds(reader)),
            Self::Chain(Joint::And, parts) => parts.iter().all(|part| part.holds(reader)),
        }
    }

    pub(crate) fn reads(&self, wanted: fn(&Field) -> bool) -> bool {
        match self {
            Self::Constant(_) => false,
            Self::Comparison(comparison) => wanted(comparison.field()),
            Self::Not(inner) => inner.reads(wanted),
            Self::Chain(_, parts) => parts.iter().any(|part| part.reads(wanted)),
        }
    }

    fn chain(cursor: &mut Cursor<'_>, budget: &mut RegexBudget, level: usize) -> Result<Self, Mistake> {
        let Some((joint, spellings)) = JOINTS.get(level) else { return Self::term(cursor, budget) };
        let mut parts = vec![Self::chain(cursor, budget, level + 1)?];
        while spellings.iter().any(|spelling| cursor.eat(spelling)) {
            parts.push(Self::chain(cursor, budget, level + 1)?);
        }
        Ok(if parts.len() == 1 { parts.remove(0) } else { Self::Chain(*joint, parts) })
    }

    fn term(cursor: &mut Cursor<'_>, budget: &mut RegexBudget) -> Result<Self, Mistake> {
        if cursor.eat("not") || cursor.eat("!") {
            Ok(Self::Not(Box::new(cursor.nested(|cursor| Self::term(cursor, budget))?)))
        } else if cursor.eat("(") {
            let inner = cursor.nested(|cursor| Self::chain(cursor, budget, 0))?;
            cursor.expect(")", "close each parenthesis, and join comparisons with and, or or xor")?;
            Ok(inner)
        } else if let Some(constant) = cursor.flag() {
            Ok(Self::Constant(constant))
        } else {
            Ok(Self::Comparison(Box::new(Comparison::parse(cursor, budget)?)))
        }
    }
}
