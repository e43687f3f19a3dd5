use std::sync::Arc;

use super::cursor::Cursor;
use super::field::{Field, Form, Map, Type};
use super::operand::Operand;
use super::operator::Operator;
use super::pattern::RegexBudget;
use super::pick::Pick;
use super::reader::Reader;
use super::spelling::Tests;
use super::test::Test;
use super::{FindList, Lists, binding};
use crate::list::{ExternalList, ListItems};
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
    /// The list that the tests come from, once it is bound.
    list: Option<Arc<ExternalList>>,
}

impl Comparison {
    fn new(operand: Operand, tests: Tests) -> Self {
        let as_sent = match (&operand.field, tests.as_sent) {
            (Field::Uri(part, _), Some(test)) => {
                Some((Operand { field: Field::Uri(*part, Form::AsSent), ..operand }, test))
            }
            (Field::Map(Map::Arguments(_), entries), Some(test)) => {
                // Only a search for an escape comes here, and it has no normal test.
                let field = Field::Map(Map::Arguments(Form::AsSent), entries.clone());
                return Self::new(Operand { field, ..operand }, test.into());
            }
            _ => None,
        };
        Self { operand, test: tests.normal, as_sent, is_ne: false, needs_all: false, list: None }
    }

    pub(super) fn fields(&self) -> Vec<&Field> {
        self.operand.fields()
    }

    pub(crate) fn list(&self) -> Option<&ExternalList> {
        self.list.as_deref()
    }

    pub(super) fn with_list(self: &Arc<Self>, find: FindList<'_>) -> Result<Arc<Self>, String> {
        let Some(list) = self.list() else { return Ok(Arc::clone(self)) };
        let ExternalList { name, source, .. } = list;
        let reason = |rest| format!("it asks about the list ${name}, which {rest}");
        let items = find(list)
            .ok_or_else(|| reason(format!("is not loaded; check that {source} can be read and has no mistake")))?;
        self.with_items(&items)
            .map(Arc::new)
            .map_err(|misfit| reason(format!("cannot be used: {misfit}; mend {source}")))
    }

    /// The error says why the items do not suit the field.
    pub(crate) fn with_items(&self, items: &ListItems) -> Result<Self, String> {
        let bound = Self::new(self.operand.clone(), binding::tests(&self.operand, items)?);
        Ok(Self { is_ne: self.is_ne, needs_all: self.needs_all, list: self.list.clone(), ..bound })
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
        // The first item that passes settles `any`, and the first that fails settles `all`.
        let mut result = None;
        reader.each(&self.operand, |item| {
            if result != Some(!self.needs_all) {
                result = Some(self.test.as_ref().is_some_and(|test| test.passes(item)) != self.is_ne);
            }
        });
        result == Some(true)
    }

    pub(super) fn parse(cursor: &mut Cursor<'_>, budget: &mut RegexBudget) -> Result<Self, Mistake> {
        let at = cursor.at();
        let needs_all = cursor.word() == "all";
        let is_quantified = cursor.eat("any") || cursor.eat("all");
        let help = "write any(cf.bot_management.detection_ids[*] eq 1), with one comparison inside";
        if is_quantified {
            cursor.expect("(", help)?;
        }
        let is_negated = is_quantified && (cursor.eat("not") || cursor.eat("!"));
        let is_grouped = is_quantified && cursor.eat("(");
        let comparison = Self::plain(cursor, budget)?;
        if is_grouped {
            cursor.expect(")", help)?;
        }
        match (is_quantified, comparison.operand.pick == Pick::Each) {
            (true, true) => cursor.expect(")", help)?,
            (true, false) => return Err(Mistake::new(at, "`any` and `all` need an array with `[*]`", help)),
            (false, true) => return Err(Mistake::new(at, "`[*]` needs `any` or `all` around the comparison", help)),
            (false, false) => {}
        }
        Ok(Self { needs_all, is_ne: comparison.is_ne != is_negated, ..comparison })
    }

    fn plain(cursor: &mut Cursor<'_>, budget: &mut RegexBudget) -> Result<Self, Mistake> {
        let functions = [("starts_with", Operator::StartsWith), ("ends_with", Operator::EndsWith)];
        let function = functions.into_iter().find(|(name, _)| cursor.eat(name)).map(|(_, operator)| operator);
        let help = "call it as in starts_with(http.request.uri.path, \"/api/\")";
        if function.is_some() {
            cursor.expect("(", help)?;
        }
        let at = cursor.at();
        let mut operand = Operand::parse(cursor, budget)?;
        if operand.is_array() {
            let help = "add [0] for its first item, or write any(…[*] eq …)";
            return Err(Mistake::new(at, "this is an array, which cannot be compared as a whole", help));
        }
        let at = cursor.at();
        let operator = match function {
            Some(_) => cursor.expect(",", help).map(|()| function)?,
            None => Operator::parse(cursor)?,
        };
        if matches!(operator, Some(Operator::In))
            && operand.kind() != Type::Flag
            && let Some(list) = Lists::eat_external(cursor)
        {
            return Ok(Self { list: Some(Arc::new(list)), ..Self::new(operand, Tests::default()) });
        }
        let tests = match operator {
            Some(operator) => operator.tests(cursor, &mut operand, budget, at)?,
            None if operand.kind() == Type::Flag => Test::Flag(true).into(),
            None => return Err(Operator::missing(cursor)),
        };
        if function.is_some() {
            cursor.expect(")", help)?;
            if operand.pick == Pick::Each {
                operand.pick = Pick::parse(cursor)?.unwrap_or(Pick::Each);
            }
        }
        Ok(Self { is_ne: matches!(operator, Some(Operator::Ne)), ..Self::new(operand, tests) })
    }
}
