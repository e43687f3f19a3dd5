//! Picks the requests that the hub hears of, when an edge is told to sample.
//!
//! In each minute, the first requests of a kind are all picked. A kind is a fingerprint, and whether a rule acted. Later
//! ones come in runs, and one of each run is picked at random to stand for it. Only the last run can be miscounted, and
//! a run is short beside what came before it. The first request from each of a kind's first networks is in no run.

use std::borrow::Cow;
use std::hash::BuildHasher;
use std::net::IpAddr;
use std::num::NonZeroU32;

use foldhash::HashMap;
use whorl_schemas::span::Minute;
use whorl_schemas::{Action, Event, Ja4, Timestamp};

use crate::thinning::Thinning;

/// The first run then has four requests. A shorter one would save little, since a run is sent as two events.
const ALWAYS_PICKED: u32 = 32;
/// A run is at most the requests before it, divided by this. So is the error of a kind's count.
const RUN_DIVISOR: u32 = 8;
/// A scorer takes a new release of a browser for a false one until the hub has seen it from 20 networks.
const NETWORKS_PICKED: usize = 24;
/// Clients choose their fingerprints. With more, all kinds start afresh, so a rare one is never left out.
const MAX_KINDS: usize = 1 << 14;

/// One thread's choice of events, and of those among them that carry their verdict.
pub struct Sampler {
    one_in: u32,
    minute: Option<Minute>,
    kinds: HashMap<(Ja4, bool), (Run, Networks)>,
    random: fastrand::Rng,
    thinning: Thinning,
}

/// Its places are counts of the kind's requests in this minute.
#[derive(Default)]
struct Run {
    seen: u32,
    start: u32,
    length: u32,
    picked: u32,
}

/// Hashes of the first networks from which a kind has come in this minute.
#[derive(Default)]
struct Networks {
    hashes: [u16; NETWORKS_PICKED],
    count: usize,
}

/// The weights of an event that is to be sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pick {
    pub weight: NonZeroU32,
    /// With 0, only a refusal needs its verdict and its request id.
    pub sample_weight: u32,
}

impl Pick {
    pub(crate) const WHOLE: Self = Self { weight: NonZeroU32::MIN, sample_weight: 1 };
}

impl Sampler {
    /// With `one_in` at 1, it picks every request.
    pub fn new(one_in: u32, seed: u64) -> Self {
        let random = fastrand::Rng::with_seed(seed);
        Self { one_in, minute: None, kinds: HashMap::default(), random, thinning: Thinning::default() }
    }

    /// `None` if another request stands for this one.
    pub fn pick(&mut self, ja4: Ja4, ip: Option<IpAddr>, action: Action, now: Timestamp) -> Option<Pick> {
        let is_acted_on = action != Action::Allow;
        let is_whole = self.one_in <= 1 || action.is_refusal();
        let weight = if is_whole { NonZeroU32::MIN } else { self.weigh((ja4, is_acted_on), ip, now)? };
        Some(Pick { weight, sample_weight: self.thinning.pick(ja4, is_acted_on, now) })
    }

    fn weigh(&mut self, kind: (Ja4, bool), ip: Option<IpAddr>, now: Timestamp) -> Option<NonZeroU32> {
        let minute = Some(Minute::of(now));
        if std::mem::replace(&mut self.minute, minute) != minute || self.kinds.len() >= MAX_KINDS {
            self.kinds.clear();
        }
        let network = ip.map(|ip| self.kinds.hasher().hash_one(network_of(ip)) as u16);
        let (run, networks) = self.kinds.entry(kind).or_default();
        if network.is_some_and(|network| networks.insert(network)) && run.seen >= ALWAYS_PICKED {
            return Some(NonZeroU32::MIN);
        }
        let place = run.seen;
        run.seen += 1;
        if place == run.start + run.length {
            run.start = place;
            run.length = if place < ALWAYS_PICKED { 1 } else { self.one_in.min(place / RUN_DIVISOR) };
            // A fixed place would keep meeting the same step of a client's loop.
            run.picked = place + self.random.u32(..run.length);
        }
        NonZeroU32::new(run.length).filter(|_| place == run.picked)
    }
}

impl Networks {
    /// Whether it was new, and there was room for it.
    fn insert(&mut self, hash: u16) -> bool {
        let is_new = self.count < NETWORKS_PICKED && !self.hashes[..self.count].contains(&hash);
        if is_new {
            self.hashes[self.count] = hash;
            self.count += 1;
        }
        is_new
    }
}

/// The /24 or the /48.
fn network_of(ip: IpAddr) -> u128 {
    match ip.to_canonical() {
        IpAddr::V4(ip) => (ip.to_bits() >> 8).into(),
        IpAddr::V6(ip) => ip.to_bits() >> 80,
    }
}

/// Hands over a picked event as the request itself and, if it stands for others, as one more event for those.
///
/// The others were not this client's, so their event has no address. With one, the hub would take a quiet visitor for a
/// busy one that asks for the same path again and again. It has only what a fingerprint's count and ratios need. In the
/// dashboard's samples, the request itself stands for them all.
pub fn split_off_weight(event: &mut Event<'_>, mut send: impl FnMut(&mut Event<'_>)) {
    let weight = std::mem::replace(&mut event.weight, NonZeroU32::MIN).get();
    event.sample_weight = event.sample_weight.saturating_mul(weight);
    send(event);
    let Some(weight) = NonZeroU32::new(weight - 1) else { return };
    let mut others = Event::new(event.ja4);
    others.ts = event.ts;
    others.ua = event.ua.as_deref().map(Cow::Borrowed);
    others.protocol = event.protocol;
    others.method = event.method.as_deref().map(Cow::Borrowed);
    others.status = event.status;
    others.cacheable = event.cacheable;
    others.heuristic = event.heuristic;
    others.edge = event.edge.as_deref().map(Cow::Borrowed);
    others.weight = weight;
    others.sample_weight = 0;
    send(&mut others);
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ja4(number: usize) -> Ja4 {
        format!("t13d1516h2_8daaf6152771_{number:012x}").parse().unwrap()
    }

    /// 0 if it is left out.
    fn weight(sampler: &mut Sampler, ja4: Ja4, action: Action, millis: u64) -> u32 {
        sampler.pick(ja4, None, action, Timestamp::from_millis(millis)).map_or(0, |pick| pick.weight.get())
    }

    fn weights(one_in: u32, seed: u64, count: usize) -> Vec<u32> {
        let mut sampler = Sampler::new(one_in, seed);
        let busy = ja4(0);
        (0..count).map(|_| weight(&mut sampler, busy, Action::Allow, 0)).collect()
    }

    #[test]
    fn a_count_is_never_off_by_more_than_a_run_or_an_eighth() {
        for one_in in [1, 2, 10, 100, 1000] {
            let weights = weights(one_in, 1, 100_000);
            assert!(weights[..32].iter().all(|weight| *weight == 1));
            assert!(weights.iter().filter(|weight| **weight > 0).count() as u32 <= 100_000 / one_in + 80);
            let mut sum = 0;
            for (count, weight) in (1..).zip(weights) {
                sum += weight;
                assert!(sum.abs_diff(count) <= (one_in - 1).min(count / 8), "{sum} for {count}, at 1 in {one_in}");
            }
        }
    }

    #[test]
    fn every_request_counts_once_on_average() {
        let mut sums = [0; 150];
        for seed in 0..4000 {
            sums.iter_mut().zip(weights(10, seed, 150)).for_each(|(sum, weight)| *sum += weight);
        }
        assert!(sums.iter().all(|sum| sum.abs_diff(4000) < 800), "{sums:?}");
    }

    #[test]
    fn refusals_and_the_first_requests_of_a_kind_in_a_minute_go_whole() {
        let mut sampler = Sampler::new(100, 1);
        let mut are_whole =
            |ja4, action, millis, count| (0..count).all(|_| weight(&mut sampler, ja4, action, millis) == 1);
        assert!(!are_whole(ja4(0), Action::Allow, 0, 33));
        for action in [Action::Block, Action::Challenge, Action::RateLimit] {
            assert!(are_whole(ja4(0), action, 0, 5000));
        }
        assert!(are_whole(ja4(0), Action::Log, 0, 32));
        assert!(are_whole(ja4(0), Action::Allow, 60_000, 32));
        assert!((1..3 * MAX_KINDS).all(|number| are_whole(ja4(number), Action::Allow, 60_000, 2)));
        assert!(sampler.kinds.len() <= MAX_KINDS);
    }

    #[test]
    fn a_loud_network_does_not_hide_the_others_that_have_its_fingerprint() {
        let mut sampler = Sampler::new(1000, 1);
        let mut weight_from = |network: u8, host: u8| {
            let ip = Some([10, 0, network, host].into());
            sampler.pick(ja4(0), ip, Action::Allow, Timestamp::default()).map(|pick| pick.weight.get())
        };
        assert!((0..20_000).filter_map(|number| weight_from(0, number as u8)).count() < 120);
        let whole = (1..=255).filter(|network| weight_from(*network, 1) == Some(1)).count();
        assert_eq!(whole, NETWORKS_PICKED - 1);
    }

    #[test]
    fn an_address_gets_only_its_own_request_and_the_fingerprint_and_the_sample_get_the_whole_weight() {
        let mut event = Event::new(ja4(0));
        event.ip = "192.0.2.1".parse().ok();
        event.status = Some(404);
        event.weight = NonZeroU32::new(100).unwrap();
        event.sample_weight = 2;
        let mut sent = Vec::new();
        split_off_weight(&mut event, |it| sent.push((it.ip.is_some(), it.status, it.weight.get(), it.sample_weight)));
        assert_eq!(sent, [(true, Some(404), 1, 200), (false, Some(404), 99, 0)]);
    }
}
