//! What a group's requests add up to.

use std::net::IpAddr;

use whorl_schemas::span::{Minute, Span};

use crate::log::extended;
use crate::requests::Hit;
use crate::text::network_label;
use crate::top::Top;

pub(crate) const MAX_ADDRESSES: usize = 20_000;
pub(crate) const MAX_TEXTS: usize = 2_000;
/// Longer agents and paths are cut, and no rule names them.
pub(crate) const MAX_TEXT_BYTES: usize = 400;
const MAX_STEPS: u32 = 100;

pub(crate) type Texts = Top<String, MAX_TEXTS>;

/// The log's time, cut into the bars of a chart.
#[derive(Clone, Copy)]
pub(crate) struct Steps {
    pub(crate) first: Minute,
    pub(crate) minutes: u32,
    pub(crate) count: u32,
}

#[derive(Default)]
pub(crate) struct Evidence {
    pub(crate) requests: u64,
    pub(crate) assets: u64,
    pub(crate) from_browsers: u64,
    pub(crate) extent: Option<Span>,
    pub(crate) by_step: Vec<u64>,
    pub(crate) peak_per_minute: u64,
    latest_minute: Option<Minute>,
    in_latest_minute: u64,
    pub(crate) statuses: Top<u16, 100>,
    pub(crate) addresses: Top<IpAddr, MAX_ADDRESSES>,
    pub(crate) networks: Texts,
    pub(crate) countries: Texts,
    pub(crate) agents: Texts,
    /// Of known bots.
    pub(crate) names: Texts,
    /// As they were sent, after the method.
    pub(crate) paths: Texts,
    /// For scanners: the normal paths that nobody was served.
    pub(crate) probes: Texts,
}

impl Steps {
    pub(crate) fn over(span: Span) -> Self {
        let minutes = round_minutes((span.newest.0 - span.oldest.0) / MAX_STEPS + 1);
        let first = span.oldest.0 / minutes * minutes;
        Self { first: Minute(first), minutes, count: (span.newest.0 - first) / minutes + 1 }
    }
}

/// The least round length of time that is no shorter.
pub(crate) fn round_minutes(minutes: u32) -> u32 {
    let mut round = [1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720].into_iter();
    round.find(|round| *round >= minutes).unwrap_or(minutes.next_multiple_of(1440))
}

impl Evidence {
    /// Requests must come in the order of their times.
    pub(crate) fn add(&mut self, hit: &Hit<'_>, steps: Option<Steps>) {
        let record = hit.record;
        let weight = record.weight;
        self.requests += weight;
        self.assets += weight * u64::from(record.loads_asset());
        self.from_browsers += weight * u64::from(hit.claim.is_browser());
        if let Some((minute, steps)) = record.minute().zip(steps) {
            self.add_time(minute, steps, weight);
        }
        if let Some(status) = record.status {
            self.statuses.add(&status, weight);
        }
        if let Some(ip) = record.ip {
            self.addresses.add(&ip, weight);
        }
        let network = record.asn.map(|asn| format!("AS{asn} {}", network_label(asn, record.network_name)));
        let line = record.path.map(|path| record.method.map_or(path.into(), |method| format!("{method} {path}")));
        for (texts, text) in [
            (&mut self.networks, network.as_deref().map(str::trim_end)),
            (&mut self.countries, record.country),
            (&mut self.agents, record.ua),
            (&mut self.names, hit.claim.name.as_deref()),
            (&mut self.paths, line.as_deref()),
        ] {
            if let Some(text) = text {
                texts.add(cut(text), weight);
            }
        }
    }

    fn add_time(&mut self, minute: Minute, steps: Steps, weight: u64) {
        self.extent = extended(self.extent, Some(minute));
        self.by_step.resize(steps.count as usize, 0);
        self.by_step[((minute.0 - steps.first.0) / steps.minutes) as usize] += weight;
        if self.latest_minute.replace(minute) != Some(minute) {
            self.in_latest_minute = 0;
        }
        self.in_latest_minute += weight;
        self.peak_per_minute = self.peak_per_minute.max(self.in_latest_minute);
    }
}

/// What is cut stays longer than [`MAX_TEXT_BYTES`], and can be told by that.
pub(crate) fn cut(text: &str) -> &str {
    &text[..text.ceil_char_boundary(MAX_TEXT_BYTES + 1)]
}
