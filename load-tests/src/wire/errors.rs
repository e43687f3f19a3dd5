//! How a snapshot of sampled events differs from the exact one.

use whorl_schemas::Signals;
use whorl_scorer::{Scorer, Verdict};
use whorl_snapshot::Snapshot;

use super::percent;
use super::traffic::{Hour, verdict};

/// A fingerprint with so many requests in an hour is busy, and any other is rare.
const BUSY: u64 = 100;
/// Lower scores say that a request is automated.
const HUMAN: u8 = 30;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Rating {
    Human,
    LowByModel,
    LowByHeuristic,
}

impl Rating {
    pub(super) fn of(verdict: &Verdict<'_>) -> Self {
        match verdict.score() {
            None | Some(HUMAN..) => Self::Human,
            _ if verdict.is_by_heuristics() => Self::LowByHeuristic,
            _ => Self::LowByModel,
        }
    }
}

#[derive(Default)]
pub(super) struct Errors {
    busy: Class,
    rare: Class,
    missed: u32,
    /// Requests that the exact snapshot gives a low score, though no heuristic does.
    low_by_model: u32,
    /// By the model, and by a heuristic.
    newly_low: [u32; 2],
    no_longer_low: u32,
}

#[derive(Default)]
struct Class {
    fingerprints: u32,
    /// Relative errors.
    requests: Vec<f64>,
    /// Absolute errors.
    ratios: Vec<f64>,
    /// Of addresses, agents and paths: the sum of the distinct counts, and that of the exact ones.
    distinct: [(f64, f64); 3],
}

impl Errors {
    /// Each error is given as its mean and its maximum.
    pub(super) const COLUMNS: &str = "busy: requests off | ratios off | addresses, agents, paths found | \
        rare: requests off | ratios off | found | fingerprints missed | newly under 30: by the model, a heuristic | no longer under 30";

    pub(super) fn add(&mut self, hour: &Hour, sampled: &Snapshot, scorer: &mut Scorer) {
        for exact in hour.exact.iter().chain(hour.exact.agents()) {
            let class = if exact.reqs_1h >= BUSY { &mut self.busy } else { &mut self.rare };
            match sampled.get(&exact.ja4) {
                Some(sampled) => class.add(&exact, &sampled),
                None => self.missed += 1,
            }
        }
        for (event, exact) in hour.events.iter().zip(&hour.ratings) {
            self.low_by_model += u32::from(*exact == Rating::LowByModel);
            match (exact, Rating::of(&verdict(scorer, event, Some(sampled)))) {
                (Rating::Human, Rating::LowByModel) => self.newly_low[0] += 1,
                (Rating::Human, Rating::LowByHeuristic) => self.newly_low[1] += 1,
                (Rating::LowByModel | Rating::LowByHeuristic, Rating::Human) => self.no_longer_low += 1,
                _ => {}
            }
        }
    }

    pub(super) fn subjects(&self) -> String {
        let Self { busy, rare, low_by_model, .. } = self;
        let fingerprints = format!("{} busy and {} rare fingerprints", busy.fingerprints, rare.fingerprints);
        format!("{fingerprints}, counted by the hour; the model scores {low_by_model} requests under {HUMAN}")
    }

    pub(super) fn row(&self) -> String {
        let Self { busy, rare, missed, newly_low: [by_model, by_heuristic], no_longer_low, .. } = self;
        format!("{} | {} | {missed} | {by_model}, {by_heuristic} | {no_longer_low}", busy.row(), rare.row())
    }
}

impl Class {
    fn add(&mut self, exact: &Signals, sampled: &Signals) {
        let ratios = |it: &Signals| {
            let Signals { h2h3_ratio_1h, browser_ratio_1h, cache_ratio_1h, .. } = *it;
            [
                h2h3_ratio_1h,
                browser_ratio_1h,
                cache_ratio_1h,
                it.heuristic_ratio_1h,
                it.post_ratio_1h,
                it.error_ratio_1h,
            ]
        };
        let distinct = |it: &Signals| [it.ips_1h, it.uas_1h, it.paths_1h].map(|count| count.unwrap_or(0) as f64);
        self.fingerprints += 1;
        self.requests.push(sampled.reqs_1h.abs_diff(exact.reqs_1h) as f64 / exact.reqs_1h as f64);
        let pairs = ratios(exact).into_iter().zip(ratios(sampled));
        self.ratios.extend(pairs.filter_map(|(exact, sampled)| Some((exact? - sampled?).abs())));
        for (sum, (found, all)) in self.distinct.iter_mut().zip(distinct(sampled).into_iter().zip(distinct(exact))) {
            *sum = (sum.0 + found, sum.1 + all);
        }
    }

    fn row(&self) -> String {
        if self.fingerprints == 0 {
            return "- | - | -".into();
        }
        let mean = |errors: &[f64]| errors.iter().sum::<f64>() / errors.len() as f64;
        let most = |errors: &[f64]| errors.iter().copied().fold(f64::NAN, f64::max);
        let requests = [mean(&self.requests), most(&self.requests)].map(|error| percent(error, 1)).join(", ");
        let found = self.distinct.map(|(found, all)| percent(found, all)).join(", ");
        format!("{requests} | {:.3}, {:.3} | {found}", mean(&self.ratios), most(&self.ratios))
    }
}
