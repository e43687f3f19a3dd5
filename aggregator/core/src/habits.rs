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
    loads.clear();
    // Events with no time say nothing of timing.
    tally.counts(|count| loads.extend((count.minute != LAST_MINUTE).then_some((count.minute, count.weight))));
    loads.sort_unstable_by_key(|(minute, _)| *minute);
    let by_minute = loads.chunk_by(|a, b| a.0 == b.0).map(|run| run.iter().map(|(_, weight)| *weight as f64).sum());
    let [minutes, sum, squares] = by_minute
        .fold([0.0; 3], |[minutes, sum, squares], reqs: f64| [minutes + 1.0, sum + reqs, squares + reqs * reqs]);
    let ratio = |fact: usize| Totals::unpack_ratio(totals.ratios[fact]).map(|ratio| ratio as f32);
    Habits {
        asset_ratio: ratio(Facts::ASSET),
        referer_ratio: ratio(Facts::REFERER),
        same_site_ratio: ratio(Facts::SAME_SITE),
        seconds: Some(totals.distinct[1] as f32).filter(|seconds| *seconds > 0.0),
        minutes: (minutes > 0.0).then_some(minutes as f32),
        unevenness: (minutes > 1.0).then(|| (minutes * squares / (sum * sum) - 1.0).max(0.0).sqrt() as f32),
    }
}
