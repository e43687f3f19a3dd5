//! The edge's sampling at several rates, beside two plainer ways to sample.

use std::num::NonZeroU32;

use anyhow::Result;
use whorl_aggregator_core::network_of;
use whorl_client::{Sampler, split_off_weight};
use whorl_schemas::Event;

use super::errors::Errors;
use super::percent;
use super::traffic::{BATCH, Traffic, body_of, count, key};

#[derive(Clone, Copy, PartialEq)]
enum Way {
    /// What an edge does.
    Edge,
    /// The same requests, but the whole weight counts for the address too.
    ByRequest,
    /// All requests of 1 in N networks, each with a weight of N. Rare fingerprints go whole here too.
    ByNetwork,
}

#[derive(Default)]
struct Outcome {
    events: u32,
    bytes: f64,
    errors: Errors,
}

pub(super) fn run(traffic: &Traffic) -> Result<()> {
    let all = sample(traffic, Way::Edge, 1)?;
    println!("with no sampling: {:.1} bytes a request; {}", all.bytes / f64::from(all.events), all.errors.subjects());
    println!("| way | 1 in | events | bytes | {} |", Errors::COLUMNS);
    for (name, way) in [("edge", Way::Edge), ("by request", Way::ByRequest), ("by network", Way::ByNetwork)] {
        for one_in in [10, 100] {
            let it = sample(traffic, way, one_in)?;
            let events = percent(it.events, all.events);
            println!("| {name} | {one_in} | {events} | {} | {} |", percent(it.bytes, all.bytes), it.errors.row());
        }
    }
    Ok(())
}

fn sample(traffic: &Traffic, way: Way, one_in: u32) -> Result<Outcome> {
    let mut outcome = Outcome::default();
    let mut scorer = traffic.scorer.clone();
    let mut sampler = Sampler::new(one_in, 1);
    let mut every_request = Sampler::new(1, 1);
    let key = key();
    let is_in_picked_network = |event: &Event<'_>| {
        let network = event.ip.map(|ip| network_of(ip).to_string()).unwrap_or_default();
        key.hash(network.as_bytes()).bits().is_multiple_of(one_in.into())
    };
    for hour in &traffic.hours {
        let mut sent = Vec::new();
        for batch in hour.events.chunks(BATCH) {
            let start = sent.len();
            for event in batch {
                let picked = traffic.pick(&mut sampler, &mut scorer, event, hour);
                match (way, picked) {
                    (Way::Edge, Some(mut it)) => split_off_weight(&mut it, |it| sent.push(it.clone().into_owned())),
                    (Way::ByRequest, Some(it)) => sent.push(it),
                    (Way::ByNetwork, Some(it)) if it.weight == NonZeroU32::MIN => sent.push(it),
                    (Way::ByNetwork, _) if is_in_picked_network(event) => {
                        let whole = traffic.pick(&mut every_request, &mut scorer, event, hour);
                        if let Some((mut it, weight)) = whole.zip(NonZeroU32::new(one_in)) {
                            it.weight = weight;
                            sent.push(it);
                        }
                    }
                    _ => {}
                }
            }
            outcome.bytes += body_of(&sent[start..])?.len() as f64;
        }
        outcome.events += sent.len() as u32;
        outcome.errors.add(hour, &count(&sent, hour.end)?, &mut scorer);
    }
    Ok(outcome)
}
