//! Two ways in which an edge could add its events up before it sends them. It uses neither, and this shows why.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::time::Duration;

use anyhow::Result;
use whorl_aggregator_core::{Combiner, Window};
use whorl_client::Sampler;
use whorl_load_tests::Usage;
use whorl_schemas::span::Span;
use whorl_schemas::wire::Chunk;
use whorl_schemas::{Event, Timestamp};

use super::traffic::{BATCH, Traffic, body_of, key};

/// What a hub's combiner adds up in one transaction, at 100,000 events a second.
const HUB_BATCH: usize = 40_000;

#[derive(Default)]
struct Cost {
    events: usize,
    bytes: usize,
    /// For all that the edge does with a batch.
    edge: Duration,
    /// For unpacking and combining, which any number of machines can share.
    hub: Duration,
    merging: Duration,
}

pub(super) fn run(traffic: &Traffic) -> Result<()> {
    let mut scorer = traffic.scorer.clone();
    let mut sampler = Sampler::new(1, 1);
    let mut costs: [Cost; 6] = Default::default();
    let batches = [BATCH, 10 * BATCH];
    for hour in &traffic.hours {
        let picked = hour.events.iter().filter_map(|event| traffic.pick(&mut sampler, &mut scorer, event, hour));
        let events: Vec<_> = picked.collect();
        for (batch, [plain, equal, slices]) in batches.into_iter().zip(costs.as_chunks_mut().0) {
            plain.send_events(events.chunks(batch), hour.end, body_of)?;
            equal.send_events(events.chunks(batch), hour.end, |batch| body_of(&add_equal(batch)))?;
            slices.send_slices(events.chunks(batch), hour.end)?;
        }
    }
    let requests = traffic.requests() as f64;
    println!("| batch | sent as | for a request: events | bytes | ns at the edge | ns to combine | ns to merge |");
    for (batch, costs) in batches.into_iter().zip(costs.chunks(3)) {
        for (name, cost) in ["events", "equal events added", "slices"].into_iter().zip(costs) {
            let [events, bytes] = [cost.events, cost.bytes].map(|sum| sum as f64 / requests);
            let [edge, hub, merging] = [cost.edge, cost.hub, cost.merging].map(|it| it.as_nanos() as f64 / requests);
            println!("| {batch} | {name} | {events:.3} | {bytes:.1} | {edge:.0} | {hub:.0} | {merging:.0} |");
        }
    }
    Ok(())
}

impl Cost {
    fn send_events<'a>(
        &mut self,
        batches: impl Iterator<Item = &'a [Event<'static>]>,
        end: Timestamp,
        encode: impl Fn(&[Event<'static>]) -> Result<Vec<u8>>,
    ) -> Result<()> {
        let bodies: Vec<_> = timed(&mut self.edge, || batches.map(encode).collect())?;
        self.bytes += bodies.iter().map(Vec::len).sum::<usize>();
        let mut combiner = Combiner::new(key(), 1, false);
        let messages = timed(&mut self.hub, || {
            let mut messages = Vec::new();
            let mut waiting = 0;
            for body in &bodies {
                let bytes = zstd::decode_all(&body[..])?;
                let events = Chunk::decode(&bytes)?.events;
                events.iter().for_each(|event| combiner.add(event, end));
                self.events += events.len();
                waiting += events.len();
                if waiting >= HUB_BATCH {
                    messages.extend(combiner.drain());
                    waiting = 0;
                }
            }
            messages.extend(combiner.drain());
            Ok(messages)
        })?;
        self.merge(&messages, end)
    }

    fn send_slices<'a>(&mut self, batches: impl Iterator<Item = &'a [Event<'static>]>, end: Timestamp) -> Result<()> {
        let mut combiner = Combiner::new(key(), 1, false);
        let bodies = timed(&mut self.edge, || {
            let mut bodies = Vec::new();
            for batch in batches {
                batch.iter().for_each(|event| combiner.add(event, end));
                for message in combiner.drain() {
                    bodies.push(zstd::bulk::compress(&message, 1)?);
                }
            }
            Ok(bodies)
        })?;
        self.bytes += bodies.iter().map(Vec::len).sum::<usize>();
        let unpack = || bodies.iter().map(|body| Ok(zstd::decode_all(&body[..])?)).collect();
        let messages: Vec<_> = timed(&mut self.hub, unpack)?;
        self.merge(&messages, end)
    }

    fn merge(&mut self, messages: &[Vec<u8>], end: Timestamp) -> Result<()> {
        let key = key().id();
        let mut window = Window::new(Span::at(end), false);
        timed(&mut self.merging, || messages.iter().try_for_each(|it| Ok(window.merge(it, key).map(drop)?)))
    }
}

/// The first of the events that no signal tells apart stands for them all. The others' verdicts are lost, so a real edge
/// would save less.
fn add_equal(batch: &[Event<'static>]) -> Vec<Event<'static>> {
    let mut places = HashMap::new();
    let mut sums: Vec<Event<'static>> = Vec::new();
    for it in batch {
        let second = it.ts.map(|ts| ts.as_millis() / 1000);
        let texts = [&it.ua, &it.path, &it.method, &it.host, &it.referer];
        let facts = (it.protocol.map(|it| it.name()), it.status, it.cacheable, it.heuristic);
        match places.entry((it.ja4, it.ip, second, texts, facts)) {
            Entry::Vacant(place) => {
                place.insert(sums.len());
                sums.push(it.clone());
            }
            Entry::Occupied(place) => {
                let sum = &mut sums[*place.get()];
                sum.weight = sum.weight.saturating_add(1);
            }
        }
    }
    sums
}

fn timed<T: Default>(sum: &mut Duration, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let mut result = T::default();
    *sum += Usage::cpu_of(|| work().map(|it| result = it))?;
    Ok(result)
}
