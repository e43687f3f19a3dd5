use std::cmp::Ordering;
use std::net::IpAddr;

use regex_automata::meta::Regex;

use super::pattern::Wildcard;
use super::reader::Value;

/// The operator and the right side of a comparison.
#[derive(Debug)]
pub(super) enum Test {
    Flag(bool),
    Numbers(Ranges<f64>),
    Addresses(Ranges<IpAddr>),
    /// Sorted.
    Texts(Vec<Vec<u8>>),
    NumberOrder(Order, f64),
    TextOrder(Order, Vec<u8>),
    /// Also `contains`, `starts_with` and `ends_with`.
    Wildcard(Wildcard),
    Regex(Regex),
}

/// Whether a value's place beside the literal will do.
pub(super) type Order = fn(Ordering) -> bool;

impl Test {
    pub(super) fn texts(mut texts: Vec<Vec<u8>>) -> Self {
        texts.sort_unstable();
        Self::Texts(texts)
    }

    pub(super) fn passes(&self, value: Value<'_>) -> bool {
        match (self, value) {
            (Self::Flag(wanted), Value::Flag(flag)) => flag == *wanted,
            (Self::Numbers(ranges), Value::Number(number)) => ranges.contains(number),
            (Self::Addresses(ranges), Value::Address(address)) => ranges.contains(address),
            (Self::Texts(texts), Value::Text(text)) => texts.binary_search_by(|other| other[..].cmp(text)).is_ok(),
            (Self::NumberOrder(order, bound), Value::Number(number)) => number.partial_cmp(bound).is_some_and(order),
            (Self::TextOrder(order, bound), Value::Text(text)) => order(text.cmp(bound)),
            (Self::Wildcard(wildcard), Value::Text(text)) => wildcard.matches(text),
            (Self::Regex(regex), Value::Text(text)) => regex.is_match(text),
            _ => false,
        }
    }
}

/// Sorted and disjoint, each with both of its ends.
#[derive(Debug)]
pub(super) struct Ranges<T>(Vec<(T, T)>);

impl<T: Copy + PartialOrd> Ranges<T> {
    pub(super) fn new(mut ranges: Vec<(T, T)>) -> Self {
        ranges.sort_unstable_by(|a, b| a.partial_cmp(b).unwrap_or(Ordering::Equal));
        ranges.dedup_by(|next, kept| {
            let overlaps = next.0 <= kept.1;
            if overlaps && next.1 > kept.1 {
                kept.1 = next.1;
            }
            overlaps
        });
        Self(ranges)
    }

    fn contains(&self, value: T) -> bool {
        self.0.get(self.0.partition_point(|(_, high)| *high < value)).is_some_and(|(low, _)| *low <= value)
    }
}
