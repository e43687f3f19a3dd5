//! The networks that requests come from, with their names.

use foldhash::HashMap;
use ipnet::IpNet;
use serde::Serialize;
use whorl_aggregator_core::{Weighted, network_of};
use whorl_networks::{Locator, is_hosting};
use whorl_schemas::Event;

use crate::samples::{self, Part};

#[derive(Serialize)]
pub(crate) struct Network {
    /// `AS64500`, or a /24 or /48 where the number is not known.
    #[serde(flatten)]
    part: Part<String>,
    name: Option<String>,
    hosting: Option<bool>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Key {
    System(u32),
    Block(IpNet),
}

/// The busiest `count`.
pub(crate) fn busiest(samples: &[Weighted], locator: &Locator, count: usize) -> Vec<Network> {
    let block = |ip| IpNet::new(network_of(ip), if ip.is_ipv4() { 24 } else { 48 }).ok();
    let key = |event: &Event<'_>| event.asn.map(Key::System).or_else(|| block(event.ip?).map(Key::Block));
    let addresses: HashMap<_, _> = samples.iter().filter_map(|(event, _)| event.asn.zip(event.ip)).collect();
    let databases = locator.databases();
    let describe = |Part { value, requests, samples }| {
        let (value, name, hosting) = match value {
            Key::Block(block) => (block.to_string(), None, None),
            Key::System(asn) => {
                // The number may have come from a log or from an edge's own database.
                let found = addresses.get(&asn).map(|ip| databases.locate(*ip)).filter(|found| found.asn == Some(asn));
                let place = found.unwrap_or_default().place;
                let hosting = place.is_hosting.or(is_hosting(asn, None).then_some(true));
                (format!("AS{asn}"), place.network_name.map(Into::into), hosting)
            }
        };
        Network { part: Part { value, requests, samples }, name, hosting }
    };
    samples::by(samples, key).into_iter().take(count).map(describe).collect()
}
