use std::cmp::Ordering;

use super::cursor::Cursor;
use super::field::{Field, Form, Type};
use super::literal::{self, Text};
use super::operand::{Case, Operand, Pick};
use super::pattern::{RegexBudget, Wildcard};
use super::reader::Reader;
use super::spelling::{self, Tests};
use super::test::{Order, Ranges, Test};
use crate::mistake::Mistake;

#[derive(Debug)]
pub(crate) struct Comparison {
    operand: Operand,
    test: Option<Test>,
    /// For literals that only a URI as it was sent can match.
    as_sent: Option<(Operand, Test)>,
    /// Unlike `not`, `ne` is false for an absent value.
    is_ne: bool,
    needs_all: bool,
}

#[derive(Clone, Copy)]
enum Operator {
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

impl Comparison {
    pub(super) fn field(&self) -> &Field {
        &self.operand.field
    }

    pub(super) fn holds(&self, reader: &mut Reader<'_>) -> bool {
        let passes = |value| self.test.as_ref().is_some_and(|test| test.passes(value));
        if self.operand.pick == Pick::Each {
            return self.holds_for_items(reader);
        }
        let Some(passed) = reader.read(&self.operand).map(passes) else { return false };
        let as_sent = |(operand, test): &(Operand, Test)| reader.read(operand).is_some_and(|value| test.passes(value));
        (passed || self.as_sent.as_ref().is_some_and(as_sent)) != self.is_ne
    }

    fn holds_for_items(&self, reader: &mut Reader<'_>) -> bool {
        let items = reader.items(&self.operand.field);
        let mut results = items
            .map(|item| self.test.as_ref().is_some_and(|test| test.passes(reader.transform(&self.operand, item))))
            .map(|passed| passed != self.is_ne);
        if self.needs_all {
            results.next() == Some(true) && results.all(|holds| holds)
        } else {
            results.any(|holds| holds)
        }
    }

    pub(super) fn parse(cursor: &mut Cursor<'_>, budget: &mut RegexBudget) -> Result<Self, Mistake> {
        let at = cursor.at();
        let needs_all = cursor.word() == "all";
        let is_quantified = cursor.eat("any") || cursor.eat("all");
        let help = "write any(cf.bot_management.detection_ids[*] eq 1), with one comparison inside";
        if is_quantified {
            cursor.expect("(", help)?;
        }
        let comparison = Self::plain(cursor, budget)?;
        match (is_quantified, comparison.operand.pick == Pick::Each) {
            (true, true) => cursor.expect(")", help)?,
            (true, false) => return Err(Mistake::new(at, "`any` and `all` need an array with `[*]`", help)),
            (false, true) => return Err(Mistake::new(at, "`[*]` needs `any` or `all` around the comparison", help)),
            (false, false) => {}
        }
        Ok(Self { needs_all, ..comparison })
    }

    fn plain(cursor: &mut Cursor<'_>, budget: &mut RegexBudget) -> Result<Self, Mistake> {
        let functions = [("starts_with", Operator::StartsWith), ("ends_with", Operator::EndsWith)];
        let function = functions.into_iter().find(|(name, _)| cursor.eat(name)).map(|(_, operator)| operator);
        let help = "call it as in starts_with(http.request.uri.path, \"/api/\")";
        if function.is_some() {
            cursor.expect("(", help)?;
        }
        let at = cursor.at();
        let mut operand = Operand::parse(cursor)?;
        if operand.is_array() {
            let help = "add [0] for its first item, or write any(…[*] eq …)";
            return Err(Mistake::new(at, "this is an array, which cannot be compared as a whole", help));
        }
        let at = cursor.at();
        let operator = match function {
            Some(_) => cursor.expect(",", help).map(|()| function)?,
            None => Operator::parse(cursor)?,
        };
        let tests = match operator {
            Some(operator) => operator.tests(cursor, &mut operand, budget, at)?,
            None if operand.kind() == Type::Flag => Test::Flag(true).into(),
            None => return Err(Operator::missing(cursor)),
        };
        if function.is_some() {
            cursor.expect(")", help)?;
        }
        let as_sent = match (&operand.field, tests.as_sent) {
            (Field::Uri(part, _), Some(test)) => {
                Some((Operand { field: Field::Uri(*part, Form::AsSent), ..operand }, test))
            }
            _ => None,
        };
        let is_ne = matches!(operator, Some(Operator::Ne));
        Ok(Self { operand, test: tests.normal, as_sent, is_ne, needs_all: false })
    }
}

impl Operator {
    fn parse(cursor: &mut Cursor<'_>) -> Result<Option<Self>, Mistake> {
        let found = OPERATORS.into_iter().find(|(spellings, _)| spellings.iter().any(|spelling| cursor.eat(spelling)));
        if let Some((_, Self::StrictWildcard)) = found {
            cursor.expect("wildcard", "the operator is `strict wildcard`")?;
        }
        Ok(found.map(|(_, operator)| operator))
    }

    fn missing(cursor: &Cursor<'_>) -> Mistake {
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

    fn tests(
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
            (Type::Address, Self::Eq | Self::Ne) => Test::Addresses(Ranges::new(vec![literal::address(cursor)?])),
            (Type::Address, Self::In) => {
                Test::Addresses(Ranges::new(literal::bare_set(cursor, literal::address_range)?))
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
