//! Reads what is between a function's parentheses, one argument at a time.

use std::ops::RangeInclusive;

use super::{Call, Function};
use crate::expression::cursor::Cursor;
use crate::expression::field::Type;
use crate::expression::literal::{self, Text};
use crate::expression::operand::Operand;
use crate::expression::pattern::RegexBudget;
use crate::expression::pick::Pick;
use crate::expression::value::Owned;
use crate::mistake::Mistake;

pub(super) struct Arguments<'c, 'a> {
    pub(super) cursor: &'c mut Cursor<'a>,
    pub(super) budget: &'c mut RegexBudget,
    /// It shows how the function is called.
    pub(super) help: &'c str,
    count: usize,
}

impl Call {
    /// Nested functions could otherwise make gigabytes of one header.
    const MAX_GROWTH: usize = 64;

    /// Reads up to and including the closing parenthesis.
    pub(in crate::expression) fn parse(
        (name, example): (&'static str, &str),
        cursor: &mut Cursor<'_>,
        budget: &mut RegexBudget,
    ) -> Result<Self, Mistake> {
        let at = cursor.at();
        let rest = cursor.rest();
        let help = format!("call it as in {name}({example})");
        let (function, inputs) = Arguments { cursor, budget, help: &help, count: 0 }.of(name)?;
        let written = rest[..cursor.at() - at].into();
        cursor.expect(")", &help)?;
        let factor = match &function {
            Function::Transform(transform) => transform.growth(),
            Function::Join(separator) => separator.len().max(1),
            _ => 1,
        };
        let growth_of = |input: &Operand| input.call().map_or(1, |call| call.growth);
        let growth = factor * inputs.iter().map(growth_of).sum::<usize>().max(1);
        if growth > Self::MAX_GROWTH {
            let cause = format!("this can make a value {growth} times as long, and the limit is {}", Self::MAX_GROWTH);
            return Err(Mistake::new(at, cause, "nest fewer functions"));
        }
        Ok(Self { name, inputs, function, written, growth })
    }
}

impl Arguments<'_, '_> {
    const MAX: usize = 32;

    pub(super) fn has_more(&self) -> bool {
        self.cursor.rest().starts_with(',')
    }

    /// Moves to the next argument, and gives its place.
    pub(super) fn advance(&mut self) -> Result<usize, Mistake> {
        if self.count > 0 {
            self.cursor.expect(",", self.help)?;
        }
        self.count += 1;
        if self.count > Self::MAX {
            return Err(self.mistake(self.cursor.at(), format!("a function takes at most {} arguments", Self::MAX)));
        }
        Ok(self.cursor.at())
    }

    pub(super) fn mistake(&self, at: usize, cause: impl Into<String>) -> Mistake {
        Mistake::new(at, cause, self.help)
    }

    /// A field, a call or a literal that `suits`. Otherwise the mistake says that it is not `wanted`.
    pub(super) fn operand(&mut self, wanted: &str, suits: impl Fn(&Operand) -> bool) -> Result<Operand, Mistake> {
        let at = self.advance()?;
        let rest = self.cursor.rest();
        let operand = if self.is_at_text() {
            constant(Owned::text(literal::text(self.cursor)?.bytes))
        } else if rest.starts_with(|char: char| char.is_ascii_digit() || char == '-') {
            constant(Owned::number(literal::number(self.cursor)?))
        } else {
            Operand::parse(self.cursor, self.budget)?
        };
        if suits(&operand) { Ok(operand) } else { Err(self.mistake(at, format!("this argument must be {wanted}"))) }
    }

    /// One value, or with `[*]` each item of an array.
    pub(super) fn input(&mut self, kind: Type) -> Result<Operand, Mistake> {
        self.operand(kind.name(), |operand| operand.kind() == kind && !operand.is_array())
    }

    pub(super) fn single(&mut self, kind: Type) -> Result<Operand, Mistake> {
        self.operand(&format!("{}, with no [*]", kind.name()), |operand| operand.kind() == kind && !is_several(operand))
    }

    pub(super) fn is_at_text(&self) -> bool {
        ["\"", "r\"", "r#"].iter().any(|opening| self.cursor.rest().starts_with(opening))
    }

    pub(super) fn text(&mut self) -> Result<Text, Mistake> {
        self.advance()?;
        literal::text(self.cursor)
    }

    pub(super) fn integer(&mut self, range: RangeInclusive<i32>) -> Result<i32, Mistake> {
        self.advance()?;
        self.integer_here(range)
    }

    pub(super) fn integer_here(&mut self, range: RangeInclusive<i32>) -> Result<i32, Mistake> {
        let written = self.cursor.bare_value();
        let integer = written.parse().ok().filter(|integer| range.contains(integer)).ok_or_else(|| {
            self.cursor.expected(&format!("a whole number from {} to {}", range.start(), range.end()), self.help)
        })?;
        self.cursor.advance(written.len());
        Ok(integer)
    }

    /// Which of these letters an optional last argument has.
    pub(super) fn options<const N: usize>(&mut self, letters: [u8; N]) -> Result<[bool; N], Mistake> {
        if !self.has_more() {
            return Ok([false; N]);
        }
        let Text { at, bytes } = self.text()?;
        match bytes.iter().find(|letter| !letters.contains(letter)) {
            Some(letter) => Err(self.mistake(at, format!("unknown option `{}`", letter.escape_ascii()))),
            None => Ok(letters.map(|letter| bytes.contains(&letter))),
        }
    }

    /// All arguments that are left.
    pub(super) fn rest<T>(&mut self, read: impl Fn(&mut Self) -> Result<T, Mistake>) -> Result<Vec<T>, Mistake> {
        let mut all = Vec::new();
        while self.has_more() {
            all.push(read(self)?);
        }
        Ok(all)
    }
}

pub(super) fn is_several(operand: &Operand) -> bool {
    operand.is_array() || operand.pick == Pick::Each
}

pub(super) fn constant(value: Owned) -> Operand {
    let written = format!("{value:?}");
    let function = Function::Constant(Box::new(value));
    Operand::of_call(Call { name: "a literal", inputs: Vec::new(), function, written, growth: 0 })
}
