use std::cmp::Ordering;

use regex_automata::meta::Regex;

use super::pattern::Wildcard;
use super::set::{Addresses, Ranges, Texts};
use super::value::Value;

/// The operator and the right side of a comparison.
#[derive(Clone, Debug)]
pub(super) enum Test {
    Flag(bool),
    Numbers(Ranges<f64>),
    Addresses(Addresses),
    Texts(Texts),
    NumberOrder(Order, f64),
    TextOrder(Order, Vec<u8>),
    /// Also `contains`, `starts_with` and `ends_with`.
    Wildcard(Wildcard),
    Regex(Regex),
}

/// Whether a value's place beside the literal will do.
pub(super) type Order = fn(Ordering) -> bool;

impl Test {
    pub(super) fn texts(texts: Vec<Vec<u8>>) -> Self {
        Self::Texts(Texts::new(texts))
    }

    pub(super) fn passes(&self, value: Value<'_>) -> bool {
        match (self, value) {
            (Self::Flag(wanted), Value::Flag(flag)) => flag == *wanted,
            (Self::Numbers(ranges), Value::Number(number)) => ranges.contains(number),
            (Self::Addresses(ranges), Value::Address(address)) => ranges.contains(address),
            (Self::Texts(texts), Value::Text(text)) => texts.contains(text),
            (Self::NumberOrder(order, bound), Value::Number(number)) => number.partial_cmp(bound).is_some_and(order),
            (Self::TextOrder(order, bound), Value::Text(text)) => order(text.cmp(bound)),
            (Self::Wildcard(wildcard), Value::Text(text)) => wildcard.matches(text),
            (Self::Regex(regex), Value::Text(text)) => regex.is_match(text),
            _ => false,
        }
    }
}
