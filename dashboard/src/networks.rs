//! The networks that requests come from, with their names.

use std::fmt;

use foldhash::HashMap;
use ipnet::IpNet;
use serde::Serialize;
use whorl_aggregator_core::{Weighted, network_of};
use whorl_networks::{Locator, is_hosting};
use whorl_schemas::Event;

use crate::samples::{self, Part};

#[derive(Serialize)]
pub(crate) struct Network {
    #[serde(flatten)]
    part: Part<String>,
    #[serde(flatten)]
    owner: Owner,
}

#[derive(Default, Serialize)]
pub(crate) struct Owner {
    name: Option<String>,
    hosting: Option<bool>,
}

/// `AS64500`, or a /24 or /48 where the number is not known.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Key {
    System(u32),
    Block(IpNet),
}

impl Key {
    pub(crate) fn of(event: &Event<'_>) -> Option<Self> {
        let block = |ip| IpNet::new(network_of(ip), if ip.is_ipv4() { 24 } else { 48 }).ok();
        event.asn.map(Self::System).or_else(|| block(event.ip?).map(Self::Block))
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::System(asn) => write!(f, "AS{asn}"),
            Self::Block(block) => block.fmt(f),
        }
    }
}

impl Owner {
    /// The event's number may have come from a log, or from an edge's own database.
    pub(crate) fn of(event: &Event<'_>, locator: &Locator) -> Self {
        let Some(asn) = event.asn else { return Self::default() };
        let databases = locator.databases();
        let place = event.ip.map(|ip| databases.locate(ip)).filter(|it| it.asn == Some(asn)).unwrap_or_default().place;
        Self {
            name: place.network_name.map(Into::into),
            hosting: place.is_hosting.or(is_hosting(asn, None).then_some(true)),
        }
    }
}

/// The busiest `count`.
pub(crate) fn busiest(samples: &[Weighted], locator: &Locator, count: usize) -> Vec<Network> {
    let examples: HashMap<_, _> = samples.iter().filter_map(|(event, _)| Some((Key::of(event)?, event))).collect();
    let describe = |Part { value, requests, samples }: Part<Key>| Network {
        part: Part { value: value.to_string(), requests, samples },
        owner: Owner::of(examples[&value], locator),
    };
    samples::by(samples, Key::of).into_iter().take(count).map(describe).collect()
}
