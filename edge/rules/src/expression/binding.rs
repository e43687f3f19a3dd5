//! From the items of an external list to the tests of a comparison that names it.

use std::net::IpAddr;
use std::sync::{Mutex, PoisonError};

use super::field::Type;
use super::operand::Operand;
use super::set::Texts;
use super::spelling::{self, Tests};
use super::test::Test;
use crate::list::{ListItems, Values};
use crate::mistake::printable;

/// A list of strings as each field spells them, so that the work is done once for all rules and reloads.
#[derive(Default)]
pub(crate) struct Respellings(Mutex<Vec<(Operand, Result<Tests, String>)>>);

/// The error says why the items do not suit the operand.
pub(super) fn tests(operand: &Operand, items: &ListItems) -> Result<Tests, String> {
    let held = match (operand.kind(), &items.values) {
        (Type::Address, Values::Addresses(addresses)) => return Ok(Test::Addresses(addresses.clone()).into()),
        (Type::Number, Values::Numbers(numbers, _)) => return Ok(Test::Numbers(numbers.clone()).into()),
        (Type::Text, Values::Texts(texts) | Values::Numbers(_, texts)) => return items.respellings.of(operand, texts),
        (_, Values::Addresses(_)) => "addresses",
        (_, Values::Numbers(..)) => "numbers",
        (_, Values::Texts(_)) => "strings",
    };
    if operand.kind() == Type::Address && held == "strings" && items.first.parse::<IpAddr>().is_ok() {
        return Err("it has several addresses on a line; give each a line of its own".into());
    }
    Err(format!("it holds {held}, such as `{}`, and {} is {}", items.first, operand.name(), operand.kind().name()))
}

impl Respellings {
    fn of(&self, operand: &Operand, texts: &Texts) -> Result<Tests, String> {
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, tests)) = known.iter().find(|(other, _)| other == operand) {
            return tests.clone();
        }
        let tests = respell(operand, texts);
        known.push((operand.clone(), tests.clone()));
        tests
    }
}

fn respell(operand: &Operand, texts: &Texts) -> Result<Tests, String> {
    // Each text stands at its index, so that a mistake says which one it is about.
    let mut tests = spelling::one_of(operand, texts.iter().enumerate().map(Into::into)).map_err(|mistake| {
        let item = String::from_utf8_lossy(texts.iter().nth(mistake.at).unwrap_or_default());
        format!("`{}` does not suit {}: {}", printable(&item, 60), operand.name(), mistake.cause)
    })?;
    if let Some(Test::Texts(respelt)) = &mut tests.normal
        && respelt == texts
    {
        *respelt = texts.clone();
    }
    Ok(tests)
}
