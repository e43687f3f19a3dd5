//! Estimates from the sampled requests.

use std::hash::Hash;
use std::sync::Arc;

use foldhash::HashMap;
use serde::Serialize;
use whorl_aggregator::history::ClickHouse;
use whorl_aggregator_core::Weighted;
use whorl_schemas::Event;
use whorl_service::api::ApiError;

use crate::Dashboard;
use crate::history::{Older, Range};
use crate::search::SearchTerm;

/// The window's samples that fit a term, and those of the rest of `range`.
pub(crate) async fn matching(
    dashboard: &Arc<Dashboard>,
    term: Arc<SearchTerm>,
    range: Range,
) -> Result<(Vec<Weighted>, Older<Weighted>), ApiError> {
    let (condition, value) = term.sql();
    let read = move |dashboard: &Dashboard| {
        let (span, mut samples) = {
            let window = dashboard.window.read();
            (window.span(), window.samples_where(|_| true))
        };
        samples.retain(|(event, _)| term.fits(event));
        (span, samples)
    };
    let (span, recent) = dashboard.blocking(read).await?;
    let fetch = async |clickhouse: ClickHouse, span| clickhouse.samples(span, condition, &value).await;
    Ok((recent, dashboard.history.older(range, span, fetch).await))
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
