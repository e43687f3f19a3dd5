//! What stands between a comparison's two sides, and the right side.

use std::cmp::Ordering;

use super::cursor::Cursor;
use super::field::Type;
use super::literal::{self, Text};
use super::operand::{Case, Operand};
use super::pattern::{RegexBudget, Wildcard};
use super::set::{Addresses, Ranges};
use super::spelling::{self, Tests};
use super::test::{Order, Test};
use crate::mistake::Mistake;

#[derive(Clone, Copy)]
pub(super) enum Operator {
    Eq,
    Ne,
    In,
    Order(Order),
    Contains,
    StartsWith,
    EndsWith,
    Matches,
    Wildcard,
    StrictWildcard,
}

/// A sign comes before any that it starts with.
const OPERATORS: [(&[&str], Operator); 11] = [
    (&["eq", "=="], Operator::Eq),
    (&["ne", "!="], Operator::Ne),
    (&["le", "<="], Operator::Order(Ordering::is_le)),
    (&["lt", "<"], Operator::Order(Ordering::is_lt)),
    (&["ge", ">="], Operator::Order(Ordering::is_ge)),
    (&["gt", ">"], Operator::Order(Ordering::is_gt)),
    (&["in"], Operator::In),
    (&["contains"], Operator::Contains),
    (&["matches", "~"], Operator::Matches),
    (&["wildcard"], Operator::Wildcard),
    (&["strict"], Operator::StrictWildcard),
];

impl Operator {
    pub(super) fn parse(cursor: &mut Cursor<'_>) -> Result<Option<Self>, Mistake> {
        let found = OPERATORS.into_iter().find(|(spellings, _)| spellings.iter().any(|spelling| cursor.eat(spelling)));
        if let Some((_, Self::StrictWildcard)) = found {
            cursor.expect("wildcard", "the operator is `strict wildcard`")?;
        }
        Ok(found.map(|(_, operator)| operator))
    }

    pub(super) fn missing(cursor: &Cursor<'_>) -> Mistake {
        let all = "the operators are eq, ne, lt, le, gt, ge, in, contains, matches, wildcard and strict wildcard";
        match cursor.word() {
            "not" => cursor.expected("an operator", "put `not` before the field, as in not ip.src in {…}"),
            "starts_with" | "ends_with" => {
                cursor.expected("an operator", "it is a function: starts_with(field, \"…\")")
            }
            "" | "and" | "or" | "xor" => cursor.expected("an operator", all),
            word => Mistake::unknown(cursor.at(), "operator", word, OPERATORS.map(|(spellings, _)| spellings[0]), all),
        }
    }

    pub(super) fn tests(
        self,
        cursor: &mut Cursor<'_>,
        operand: &mut Operand,
        budget: &mut RegexBudget,
        at: usize,
    ) -> Result<Tests, Mistake> {
        let nothing = || Text { at, bytes: Vec::new() };
        let test = match (operand.kind(), self) {
            (Type::Flag, Self::Eq | Self::Ne) => {
                Test::Flag(cursor.flag().ok_or_else(|| cursor.expected("true or false", "write the field alone"))?)
            }
            (Type::Number, Self::Eq | Self::Ne) => {
                Test::Numbers(Ranges::new(literal::number(cursor).map(|number| vec![(number, number)])?))
            }
            (Type::Number, Self::In) => Test::Numbers(Ranges::new(literal::bare_set(cursor, literal::number_range)?)),
            (Type::Number, Self::Order(order)) => Test::NumberOrder(order, literal::number(cursor)?),
            (Type::Address, Self::Eq | Self::Ne) => Test::Addresses(Addresses::new(vec![literal::address(cursor)?])),
            // Cloudflare's reference has one network without braces.
            (Type::Address, Self::In) if !cursor.bare_value().is_empty() => {
                Test::Addresses(Addresses::new(vec![literal::address_range(cursor)?]))
            }
            (Type::Address, Self::In) => {
                Test::Addresses(Addresses::new(literal::bare_set(cursor, literal::address_range)?))
            }
            (Type::Text, Self::Order(order)) => Test::TextOrder(order, literal::text(cursor)?.bytes),
            (Type::Text, Self::Matches) => Test::Regex(budget.compile(cursor)?),
            (Type::Text, Self::Eq | Self::Ne) => match literal::text(cursor)? {
                // `ne ""` asks whether a field is there, so it suits those that cannot be empty too.
                text if text.bytes.is_empty() && matches!(self, Self::Ne) => Test::texts(vec![text.bytes]),
                text => return spelling::one_of(operand, vec![text]),
            },
            (Type::Text, Self::In) => return spelling::one_of(operand, literal::text_set(cursor)?),
            (Type::Text, _) => {
                let text = literal::text(cursor)?;
                let mut pieces = match self {
                    Self::Contains => vec![nothing(), text, nothing()],
                    Self::StartsWith => vec![text, nothing()],
                    Self::EndsWith => vec![nothing(), text],
                    _ => Wildcard::split(text)?,
                };
                if matches!(self, Self::Wildcard) {
                    operand.case = Some(Case::Lower);
                    pieces.iter_mut().for_each(|piece| piece.bytes.make_ascii_lowercase());
                }
                return Ok(spelling::in_order(operand, pieces));
            }
            (kind, _) => {
                let cause = format!("this cannot be applied to {}", kind.name());
                return Err(Mistake::new(at, cause, "see docs/rules.md#operators"));
            }
        };
        Ok(test.into())
    }
}
