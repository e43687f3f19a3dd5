//! What an address's tally says of how it browses.

use whorl_schemas::span::Minute;
use whorl_schemas::{Event, Referer, Request};
use whorl_snapshot::internal::{Habits, Totals};

use crate::tally::Tally;
use crate::{Facts, LAST_MINUTE};

/// These take the places of the three facts that only a fingerprint's row has.
#[inline]
pub(crate) fn facts_of(event: &Event<'_>) -> Facts {
    let request = Request::from(event);
    let referer = request.referer();
    let mut facts = [None; 6];
    facts[Facts::ASSET] = request.path.map(|_| request.is_for_static_resource());
    facts[Facts::REFERER] = referer.map(|it| it != Referer::NotSent);
    facts[Facts::SAME_SITE] = referer.map(|it| it == Referer::SameSite);
    Facts::new(facts)
}

/// `totals` are the tally's. `loads` is room to work in.
pub(crate) fn of(tally: &Tally, totals: &Totals, loads: &mut Vec<(Minute, u64)>) -> Habits {
    let pace = tally.pace().unwrap_or_else(|| Pace::of(tally, loads));
    let minutes = f64::from(pace.minutes);
    let sum = pace.reqs as f64;
    let ratio = |fact: usize| Totals::unpack_ratio(totals.ratios[fact]).map(|ratio| ratio as f32);
    Habits {
        asset_ratio: ratio(Facts::ASSET),
        referer_ratio: ratio(Facts::REFERER),
        same_site_ratio: ratio(Facts::SAME_SITE),
        seconds: Some(totals.distinct[1] as f32).filter(|seconds| *seconds > 0.0),
        minutes: (minutes > 0.0).then_some(minutes as f32),
        unevenness: (minutes > 1.0).then(|| (minutes * pace.squares as f64 / (sum * sum) - 1.0).max(0.0).sqrt() as f32),
    }
}

/// How requests spread over minutes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Pace {
    /// Those that had any.
    pub(crate) minutes: u32,
    pub(crate) reqs: u64,
    /// Of each minute's requests.
    pub(crate) squares: u128,
}

impl Pace {
    pub(crate) fn of(tally: &Tally, loads: &mut Vec<(Minute, u64)>) -> Self {
        loads.clear();
        // Events with no time say nothing of timing.
        tally.counts(|count| loads.extend((count.minute != LAST_MINUTE).then_some((count.minute, count.weight))));
        loads.sort_unstable_by_key(|(minute, _)| *minute);
        let mut pace = Self::default();
        for run in loads.chunk_by(|a, b| a.0 == b.0) {
            pace.change(0, run.iter().fold(0, |reqs, (_, weight)| weight.saturating_add(reqs)));
        }
        pace
    }

    /// One minute's requests go from `old` to `new`.
    #[inline]
    pub(crate) fn change(&mut self, old: u64, new: u64) {
        self.minutes = self.minutes + u32::from(new > 0) - u32::from(old > 0);
        self.reqs = (self.reqs - old).saturating_add(new);
        self.squares = (self.squares - u128::from(old).pow(2)).saturating_add(u128::from(new).pow(2));
    }
}
