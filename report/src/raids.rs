//! Raids by swarms, as `whorl score --protect` finds them.

use std::cmp::Reverse;

use regex_automata::meta::Regex;
use whorl_protect::{Cause, Config, Protection, RaidReport, Replay};
use whorl_schemas::ProtectMode;
use whorl_schemas::span::{Minute, Span};
use whorl_scorer::Scorer;

use crate::record::Record;
use crate::requests::Hit;

const MAX_RAIDS: usize = 20;
const MAX_SHAPES: usize = 30;
/// A shape stays in a raid with one of so many of its requests.
const REQUESTS_PER_MINOR_SHAPE: u64 = 100;
/// Protection needs up to a minute of evidence, so a raid began before it was noticed.
const LEAD_MINUTES: u32 = 2;

pub(crate) struct RaidFinder {
    scorer: Scorer,
    replay: Replay,
}

/// All raids on one host that had one cause.
pub(crate) struct Raid {
    /// Empty if the log has none, and `*` for any.
    pub(crate) host: String,
    pub(crate) cause: Cause,
    /// From the earliest.
    pub(crate) waves: Vec<Span>,
    pub(crate) shapes: Vec<String>,
    /// With a pattern for each shape.
    regex: Option<Regex>,
}

impl RaidFinder {
    pub(crate) fn new(scorer: Scorer) -> Self {
        let config = Config { mode: Some(ProtectMode::Auto), origin_capacity: None, is_blind: true };
        Self { scorer, replay: Replay::new(Protection::new(config)) }
    }

    pub(crate) fn add(&mut self, record: &Record<'_>) {
        if record.millis.is_some() {
            self.replay.score(&mut self.scorer, &record.request(), record.status);
        }
    }

    pub(crate) fn finish(self) -> Vec<Raid> {
        let mut raids: Vec<Raid> = Vec::new();
        for wave in self.replay.raids() {
            let known = raids.iter().position(|raid| raid.host == wave.host && raid.cause == wave.cause);
            let index = known.unwrap_or(raids.len());
            if known.is_none() && index < MAX_RAIDS {
                raids.push(Raid::like(&wave));
            }
            raids.get_mut(index).into_iter().for_each(|raid| raid.add(&wave));
        }
        for raid in &mut raids {
            // A request counts for the first shape that fits, so the narrowest go first.
            raid.shapes.sort_by_key(|shape| (shape.contains("/…"), shape.matches('*').count()));
            raid.compile();
        }
        raids
    }
}

impl Raid {
    fn like(wave: &RaidReport) -> Self {
        let host = wave.host.clone();
        Self { host, cause: wave.cause, waves: Vec::new(), shapes: Vec::new(), regex: None }
    }

    fn add(&mut self, wave: &RaidReport) {
        let oldest = Minute(Minute::of(wave.since).0.saturating_sub(LEAD_MINUTES));
        self.waves.push(Span { oldest, newest: wave.ended.map_or(Minute(u32::MAX), Minute::of) });
        for shape in wave.shapes() {
            if self.shapes.len() < MAX_SHAPES && !self.shapes.iter().any(|known| known == shape) {
                self.shapes.push(shape.into());
            }
        }
    }

    fn compile(&mut self) {
        let patterns: Vec<_> = self.shapes.iter().map(|shape| format!("^{}/?$", pattern_of(shape))).collect();
        self.regex = Regex::new_many(&patterns).ok();
    }

    /// A regular expression for the paths of all its shapes.
    pub(crate) fn pattern(&self) -> String {
        let patterns: Vec<_> = self.shapes.iter().map(|shape| pattern_of(shape)).collect();
        format!("^({})/?$", patterns.join("|"))
    }

    /// The place of the first shape that fits a path.
    pub(crate) fn shape_of(&self, path: &str) -> Option<usize> {
        Some(self.regex.as_ref()?.find(path)?.pattern().as_usize())
    }

    /// Protection takes in pages at a hint, to get ahead of a swarm. This keeps those that were hit, the busiest first.
    pub(crate) fn keep_busy_shapes(&mut self, requests_by_shape: &[u64]) {
        let bar = requests_by_shape.iter().sum::<u64>() / REQUESTS_PER_MINOR_SHAPE;
        let mut busy: Vec<_> =
            self.shapes.drain(..).zip(requests_by_shape).filter(|(_, count)| **count > bar).collect();
        busy.sort_by_key(|(_, count)| Reverse(**count));
        self.shapes = busy.into_iter().map(|(shape, _)| shape).collect();
        self.compile();
    }

    /// Known bots are shown under their own names, even if they set a raid off.
    pub(crate) fn holds(&self, hit: &Hit<'_>) -> bool {
        let is_browser = hit.claim.is_browser() || hit.claim.agent.is_none();
        let fits_cause = match self.cause {
            Cause::Tools => !is_browser,
            Cause::Strays => is_browser && !hit.loads_assets,
            Cause::Surge | Cause::Strain => is_browser,
        };
        let is_during = |minute: Minute| {
            let begun = self.waves.partition_point(|wave| wave.oldest <= minute);
            self.waves[..begun].last().is_some_and(|wave| wave.contains(minute))
        };
        fits_cause
            && hit.claim.name.is_none()
            && !hit.record.is_asset
            && hit.record.minute().is_some_and(is_during)
            && (self.host == "*" || self.host.eq_ignore_ascii_case(hit.record.bare_host()))
            && self.shape_of(&hit.path).is_some()
    }
}

/// A shape holds only `*`, `…`, a known ending, and words of small letters, digits, `-` and `_`.
fn pattern_of(shape: &str) -> String {
    let path = shape.trim_start_matches("POST ").split('?').next().unwrap_or_default();
    let mut pattern = String::new();
    for character in path.trim_end_matches('/').chars() {
        match character {
            '*' => pattern.push_str("[^/]+"),
            '…' => return pattern + ".*",
            '.' => pattern.push_str("[.]"),
            plain => pattern.push(plain),
        }
    }
    pattern
}
