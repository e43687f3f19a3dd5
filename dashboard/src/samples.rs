//! Estimates from the sampled requests.

use std::hash::Hash;

use foldhash::HashMap;
use serde::Serialize;
use whorl_aggregator::history::ClickHouse;
use whorl_aggregator_core::Weighted;
use whorl_schemas::Event;
use whorl_schemas::span::Span;

use crate::history::{History, Older, Range};
use crate::term::SearchTerm;

/// The samples that fit a term in the part of `range` that is before the `window`.
pub(crate) async fn older(history: &History, term: &SearchTerm, range: Range, window: Span) -> Older<Weighted> {
    let (condition, values) = term.sql();
    let fetch = async |clickhouse: ClickHouse, span| clickhouse.samples(span, &condition, &values).await;
    let is_too_long = range.minutes > Range::WEEK.minutes;
    let mut older = history.older(if is_too_long { Range::WEEK } else { range }, window, fetch).await;
    older.rows.retain(|(event, _)| term.fits(event));
    older.notice = older.notice.or(is_too_long.then(|| "Samples are kept for only 7 days.".into()));
    older
}

/// One value's part of some samples.
#[derive(Clone, Copy, Debug, Serialize)]
pub(crate) struct Part<K> {
    pub(crate) value: K,
    pub(crate) requests: f64,
    pub(crate) samples: usize,
}

/// The values of `key`, the one with the most requests first.
pub(crate) fn by<'a, K: Hash + Ord>(
    samples: impl IntoIterator<Item = &'a Weighted>,
    key: impl Fn(&'a Event<'static>) -> Option<K>,
) -> Vec<Part<K>> {
    let mut sums = HashMap::<K, (f64, usize)>::default();
    for (event, weight) in samples {
        if let Some(key) = key(event) {
            let sum = sums.entry(key).or_default();
            *sum = (sum.0 + weight, sum.1 + 1);
        }
    }
    let mut parts: Vec<_> =
        sums.into_iter().map(|(value, (requests, samples))| Part { value, requests, samples }).collect();
    parts.sort_unstable_by(|a, b| b.requests.total_cmp(&a.requests).then_with(|| a.value.cmp(&b.value)));
    parts
}

pub(crate) fn requests<'a>(samples: impl IntoIterator<Item = &'a Weighted>) -> f64 {
    samples.into_iter().fold(0.0, |sum, (_, weight)| sum + weight)
}
