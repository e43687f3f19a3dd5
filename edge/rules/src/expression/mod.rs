//! Cloudflare's Rules language. To add a field, name it in `field/` and read it in `reader.rs`.

mod array;
mod binding;
mod comparison;
mod cursor;
mod field;
mod function;
mod lists;
mod literal;
mod operand;
mod operator;
mod pattern;
mod pick;
mod reader;
mod refused;
mod set;
mod spelling;
mod test;
mod uri;
mod value;

use std::sync::Arc;

pub(crate) use self::binding::Respellings;
use self::comparison::Comparison;
use self::cursor::Cursor;
pub(crate) use self::field::Field;
pub(crate) use self::lists::{List, Lists};
pub(crate) use self::literal::address_ends;
pub(crate) use self::operand::{GAP, Operand};
pub(crate) use self::pattern::RegexBudget;
pub(crate) use self::reader::{Buffer, Reader};
pub(crate) use self::set::{Addresses, Ranges, Texts};
pub use self::uri::{bare_host, normal_path};
pub(crate) use self::uri::{hex_byte, other_reading};
pub(crate) use self::value::Value;
use crate::list::{ExternalList, ListItems};
use crate::mistake::Mistake;

pub(crate) type FindList<'a> = &'a dyn Fn(&ExternalList) -> Option<Arc<ListItems>>;

/// A chain of one operator is a list, so the tree is only as deep as its parentheses.
#[derive(Debug)]
pub(crate) enum Expression {
    Constant(bool),
    Comparison(Arc<Comparison>),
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

    pub(crate) fn comparisons(&self) -> Vec<&Comparison> {
        match self {
            Self::Constant(_) => Vec::new(),
            Self::Comparison(comparison) => vec![comparison],
            Self::Not(inner) => inner.comparisons(),
            Self::Chain(_, parts) => parts.iter().flat_map(Self::comparisons).collect(),
        }
    }

    pub(crate) fn fields(&self) -> Vec<&Field> {
        self.comparisons().into_iter().flat_map(Comparison::fields).collect()
    }

    /// The error is a sentence on the first list that cannot be used.
    pub(crate) fn with_lists(&self, find: FindList<'_>) -> Result<Self, String> {
        Ok(match self {
            Self::Constant(holds) => Self::Constant(*holds),
            Self::Comparison(comparison) => Self::Comparison(comparison.with_list(find)?),
            Self::Not(inner) => Self::Not(Box::new(inner.with_lists(find)?)),
            Self::Chain(joint, parts) => {
                Self::Chain(*joint, parts.iter().map(|part| part.with_lists(find)).collect::<Result<_, _>>()?)
            }
        })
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
            Ok(Self::Comparison(Arc::new(Comparison::parse(cursor, budget)?)))
        }
    }
}
