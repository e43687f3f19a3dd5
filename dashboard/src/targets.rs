//! Which paths a fingerprint is after.

use foldhash::HashMap;
use whorl_aggregator_core::{Rise, Split, Sum, Weighted};

use crate::advice::is_asset;
use crate::scope::Scope;

/// Of each kind of evidence.
const CANDIDATES: usize = 32;
/// Fewer say too little.
const MIN_REQUESTS: f64 = 30.0;
/// One address with this many sampled assets and no page did not just miss the sample with its pages.
const MIN_LONE_ASSETS: usize = 10;

/// A sample, with its path as rules see it.
pub(crate) type Located<'a> = (&'a str, &'a Weighted);

#[derive(Default)]
struct Use<'a> {
    sides: [Sum; 2],
    requests: f64,
    failed: f64,
    samples: usize,
    paths: usize,
    example: &'a str,
}

pub(crate) struct Targets<'a> {
    uses: HashMap<Scope<'a>, Use<'a>>,
    split: Option<Split>,
}

impl<'a> Targets<'a> {
    /// Assets count only where no page led to them, since a rule on those of a page would break it.
    pub(crate) fn new(samples: &[Located<'a>], split: Option<Split>) -> Self {
        let mut pages_and_assets = HashMap::<_, [usize; 2]>::default();
        for (_, (event, _)) in samples {
            pages_and_assets.entry(event.ip).or_default()[usize::from(is_asset(event))] += 1;
        }
        let mut uses = HashMap::<_, Use<'_>>::default();
        for &(path, (event, weight)) in samples {
            let [pages, assets] = pages_and_assets[&event.ip];
            let is_whole_minute = *weight <= f64::from(event.weight.get());
            if is_asset(event) && (pages * 100 > assets || !is_whole_minute && assets < MIN_LONE_ASSETS) {
                continue;
            }
            let is_new_path = !uses.contains_key(&Scope::Exact(path));
            for scope in Scope::all_of(path) {
                let it = uses.entry(scope).or_default();
                it.sides[split.map_or(0, |split| split.side(event))].add_sample(*weight);
                it.requests += weight;
                it.failed += if event.status >= Some(400) { *weight } else { 0.0 };
                it.samples += 1;
                it.paths += usize::from(is_new_path);
                it.example = path;
            }
        }
        Self { uses, split }
    }

    pub(crate) fn rise(&self, scope: Scope<'a>) -> Option<Rise> {
        self.split?.rise(self.uses.get(&scope)?.sides)
    }

    /// Those that rise, and then those that fail: an attack that has run for the whole hour is no rise.
    pub(crate) fn attacked(&self, all_requests: f64) -> Vec<Scope<'a>> {
        let rising = self.ranked(|it| Some(self.split?.rise(it.sides)?.extra()));
        let failing =
            self.ranked(|it| Some(it.failed).filter(|failed| *failed >= MIN_REQUESTS.max(0.05 * all_requests)));
        [rising, failing].concat()
    }

    /// Those in which it hardly asks for a path twice.
    pub(crate) fn crawled(&self, all_requests: f64) -> Vec<Scope<'a>> {
        let is_large = |it: &Use<'_>| it.paths as f64 >= MIN_REQUESTS && it.requests >= 0.1 * all_requests;
        self.ranked(|it| (is_large(it) && 2 * it.paths > it.samples).then_some(it.requests))
    }

    /// Single paths.
    pub(crate) fn busiest(&self) -> Vec<Scope<'a>> {
        let paths = self.uses.iter().filter(|(scope, _)| matches!(scope, Scope::Exact(_)));
        highest(paths.map(|(scope, it)| (it.requests, *scope)).collect()).into_iter().map(|(_, scope)| scope).collect()
    }

    /// By `measure`, without those of which a narrower one has the most.
    fn ranked(&self, measure: impl Fn(&Use<'_>) -> Option<f64>) -> Vec<Scope<'a>> {
        let top = highest(self.uses.iter().filter_map(|(scope, it)| Some((measure(it)?, *scope))).collect());
        let is_within = |narrow: Scope<'a>, wide: Scope<'a>| {
            Scope::all_of(self.uses[&narrow].example).skip_while(|it| *it != narrow).skip(1).any(|it| it == wide)
        };
        let is_too_wide = |(whole, wide): &(f64, Scope<'a>)| {
            top.iter().any(|(part, narrow)| *part > whole * 2.0 / 3.0 && is_within(*narrow, *wide))
        };
        top.iter().filter(|it| !is_too_wide(it)).map(|(_, scope)| *scope).collect()
    }
}

fn highest(mut all: Vec<(f64, Scope<'_>)>) -> Vec<(f64, Scope<'_>)> {
    all.sort_unstable_by(|a, b| b.0.total_cmp(&a.0).then_with(|| a.1.cmp(&b.1)));
    all.truncate(CANDIDATES);
    all
}
