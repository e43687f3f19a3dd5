//! Whole events, kept under one budget a minute by priority sampling.
//!
//! Each event gets an importance, and a priority: its importance divided by a random number in (0, 1]. A minute keeps
//! the events of highest priority, so samples merge by keeping the highest again. The first priority left out is the
//! threshold, and weighting each kept event by threshold ÷ importance makes every sum over them an unbiased estimate.
//!
//! Events with a JA4 and events without one have a budget each. History stores them apart, and needs each to only grow.

use std::cmp::{Ordering, Reverse};
use std::collections::{BTreeMap, BinaryHeap};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::num::NonZeroU32;
use std::sync::Arc;

use whorl_schemas::Event;
use whorl_schemas::span::{Minute, Span};

use crate::ValueHash;

pub const SAMPLES_PER_MINUTE: usize = 2000;
/// How much likelier a request is to be kept if a rule acted on it. Rules are judged by what they hit.
const ACTED_ON: f32 = 10.0;

/// An event that may belong in its minute's sample.
#[derive(Debug)]
pub(crate) struct Candidate {
    pub(crate) priority: f32,
    pub(crate) importance: f32,
    pub(crate) event: Arc<Event<'static>>,
}

/// A sampled event and the number of requests that it stands for, its own weight included.
pub type Weighted = (Arc<Event<'static>>, f64);

/// Passes on the events that could make their minute's sample, as far as one combiner can tell.
pub(crate) struct Sampler {
    random: fastrand::Rng,
    anonymize: bool,
    /// By minute, and whether the events lack a JA4.
    minutes: BTreeMap<(Minute, bool), Reservoir>,
}

struct Reservoir {
    /// Events so far, by a hash of their fingerprint. A collision only makes a rare one look less rare.
    seen: Vec<u32>,
    /// The bits of the highest priorities so far, which are ordered as the positive floats are.
    highest: BinaryHeap<Reverse<u32>>,
    waiting: Vec<Candidate>,
}

impl Sampler {
    const COUNTERS: usize = 1 << 15;
    /// The window, and the minutes that a fast clock can reach.
    const MINUTES: u32 = Span::MINUTES + 8;

    pub(crate) fn new(seed: u64, anonymize: bool) -> Self {
        Self { random: fastrand::Rng::with_seed(seed), anonymize, minutes: BTreeMap::new() }
    }

    #[inline]
    pub(crate) fn offer(&mut self, minute: Minute, fingerprint: ValueHash, event: &Event<'_>) {
        let reservoir = self.minutes.entry((minute, event.ja4.is_stand_in())).or_insert_with(|| Reservoir {
            seen: vec![0; Self::COUNTERS],
            highest: BinaryHeap::new(),
            waiting: Vec::new(),
        });
        let seen = &mut reservoir.seen[fingerprint.bits() as usize % Self::COUNTERS];
        *seen = seen.saturating_add(1);
        let Some(weight) = NonZeroU32::new(event.weight.get().saturating_mul(event.sample_weight)) else { return };
        // A fingerprint's share of the budget then grows with the square root of its traffic, which favours the rare.
        let importance = weight.get() as f32
            / if is_acted_on(event) { (*seen as f32).sqrt() / ACTED_ON } else { (*seen as f32).sqrt() };
        let priority = importance / (1.0 - self.random.f64()) as f32;
        if priority.to_bits() < reservoir.threshold() {
            return;
        }
        reservoir.highest.push(Reverse(priority.to_bits()));
        if reservoir.highest.len() > SAMPLES_PER_MINUTE + 1 {
            reservoir.highest.pop();
        }
        let mut event = event.clone().into_owned();
        event.weight = weight;
        event.sample_weight = 1;
        event.ip = event.ip.map(|ip| if self.anonymize { network_of(ip) } else { ip });
        reservoir.waiting.push(Candidate { priority, importance, event: Arc::new(event) });
    }

    pub(crate) fn drain(&mut self, mut each: impl FnMut(&Candidate)) {
        for reservoir in self.minutes.values_mut() {
            let threshold = reservoir.threshold();
            let waiting = std::mem::take(&mut reservoir.waiting);
            waiting.iter().filter(|candidate| candidate.priority.to_bits() >= threshold).for_each(&mut each);
        }
        let newest = self.minutes.last_key_value().map_or(0, |((minute, _), _)| minute.0);
        self.minutes.retain(|(minute, _), _| minute.0 + Self::MINUTES > newest);
    }
}

impl Reservoir {
    #[inline]
    fn threshold(&self) -> u32 {
        self.highest.peek().filter(|_| self.highest.len() > SAMPLES_PER_MINUTE).map_or(0, |lowest| lowest.0)
    }
}

#[inline]
pub fn is_acted_on(event: &Event<'_>) -> bool {
    action_in(event).is_some_and(|action| action != "allow")
}

/// Parsing the whole verdict would cost more than all else that is done with an event.
#[inline]
pub(crate) fn action_in<'a>(event: &'a Event<'_>) -> Option<&'a str> {
    let (_, after_name) = event.verdict.as_deref()?.split_once("\"action\"")?;
    after_name.trim_start().strip_prefix(':')?.trim_start().strip_prefix('"')?.split('"').next()
}

/// The /24 or /48 that an address is in.
pub fn network_of(ip: IpAddr) -> IpAddr {
    match ip {
        IpAddr::V4(ip) => Ipv4Addr::from_bits(ip.to_bits() & !0 << 8).into(),
        IpAddr::V6(ip) => Ipv6Addr::from_bits(ip.to_bits() & !0 << 80).into(),
    }
}

/// One minute's sample, from all combiners: of the events with a JA4, and of those without.
#[derive(Default)]
pub(crate) struct Sample([Highest; 2]);

impl Sample {
    pub(crate) fn offer(&mut self, candidate: Candidate) {
        self.0[usize::from(candidate.event.ja4.is_stand_in())].offer(candidate);
    }

    pub(crate) fn candidates(&self) -> impl Iterator<Item = &Candidate> {
        self.0.iter().flat_map(Highest::candidates)
    }

    pub(crate) fn weighted(&self) -> impl Iterator<Item = Weighted> {
        self.0.iter().flat_map(Highest::weighted)
    }
}

/// The candidates within one budget, and the one that sets its threshold.
#[derive(Default)]
struct Highest(BinaryHeap<Reverse<Candidate>>);

impl Highest {
    fn offer(&mut self, candidate: Candidate) {
        self.0.push(Reverse(candidate));
        if self.0.len() > SAMPLES_PER_MINUTE + 1 {
            self.0.pop();
        }
    }

    fn candidates(&self) -> impl Iterator<Item = &Candidate> {
        self.0.iter().map(|candidate| &candidate.0)
    }

    fn weighted(&self) -> impl Iterator<Item = Weighted> {
        let left_out = self.0.peek().filter(|_| self.0.len() > SAMPLES_PER_MINUTE).map(|lowest| &lowest.0);
        let threshold = left_out.map_or(0.0, |candidate| candidate.priority);
        self.candidates().filter(move |kept| left_out.is_none_or(|out| !std::ptr::eq(*kept, out))).map(move |kept| {
            let stands_for = f64::from(threshold / kept.importance).max(1.0);
            (Arc::clone(&kept.event), f64::from(kept.event.weight.get()) * stands_for)
        })
    }
}

impl Ord for Candidate {
    fn cmp(&self, other: &Self) -> Ordering {
        self.priority.total_cmp(&other.priority)
    }
}

impl PartialOrd for Candidate {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Candidate {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Candidate {}
