use whorl_schemas::span::{Clock, Minute};
use whorl_schemas::wire::{Chunk, SkipCounts};
use whorl_schemas::{Event, Timestamp};

use crate::dimension::Key;
use crate::keyed::Keyed;
use crate::log::Scratch;
use crate::message::{CLIENTS, FINGERPRINTS, NETWORKS, PAIRINGS, Writer};
use crate::refusals::RefusalBudget;
use crate::sample::Sampler;
use crate::tally::Tally;
use crate::{Activity, ByAddress, ByJa4, ByNetwork, ByPairing, Digest, Digester, Dimension, Edge, HashKey, Sharding};

/// Adds events up to slices, samples and refusals, until they are drained as messages.
pub struct Combiner {
    digester: Digester,
    by_ja4: Tallies<ByJa4>,
    pairings: Tallies<ByPairing>,
    /// Only one of these two is used: an address's slices also count for its network.
    addresses: Tallies<ByAddress>,
    networks: Tallies<ByNetwork>,
    anonymize: bool,
    /// For the finest sketch, whose marks include those that a coarser one needs.
    scratch: Scratch,
    sampler: Sampler,
    refusals: RefusalBudget,
    activity: Activity,
}

pub struct Drained {
    /// The samples and refusals, and the slices unless those are sharded.
    pub messages: Vec<Vec<u8>>,
    pub by_shard: Vec<Vec<Vec<u8>>>,
}

impl Combiner {
    /// `seed` drives the sampling. With `anonymize`, only an address's /24 or /48 is kept.
    pub fn new(key: HashKey, seed: u64, anonymize: bool) -> Self {
        Self {
            digester: Digester::new(key),
            by_ja4: Tallies(Keyed::default()),
            pairings: Tallies(Keyed::default()),
            addresses: Tallies(Keyed::default()),
            networks: Tallies(Keyed::default()),
            anonymize,
            scratch: Scratch::new(ByJa4::LG_K).roomy(),
            sampler: Sampler::new(seed, anonymize),
            refusals: RefusalBudget::default(),
            activity: Activity::default(),
        }
    }

    /// Adds an event that intake admitted at `received`.
    #[inline]
    pub fn add(&mut self, event: &Event<'_>, received: Timestamp) {
        let time = event.ts.unwrap_or(received);
        let fingerprint = self.digester.push(event, Minute::of(time));
        self.sampler.offer(Minute::of(time), fingerprint, event);
        self.refusals.offer(event, received, self.anonymize);
        self.activity
            .hear(event.edge.as_deref().unwrap_or_default(), Edge { last_heard: received, newest_event: time });
        if self.digester.is_full() {
            self.settle();
        }
    }

    /// Adds what intake admitted and skipped, at a time that `clock` tells from the chunk's.
    pub fn add_chunk(&mut self, chunk: &Chunk<'_>, clock: Clock) {
        chunk.events.iter().for_each(|event| self.add(event, chunk.received));
        self.skip(clock.at(chunk.received), &chunk.skipped);
    }

    pub fn skip(&mut self, now: Timestamp, skipped: &SkipCounts) {
        self.activity.skip(Minute::of(now), skipped);
    }

    /// About how many slices wait to be drained.
    pub fn slices(&self) -> usize {
        self.by_ja4.0.entries.len() + self.addresses.0.entries.len() + self.networks.0.entries.len()
    }

    /// Everything since the last call, in messages of under 1 MB.
    pub fn drain(&mut self) -> Vec<Vec<u8>> {
        self.drain_by(None).messages
    }

    /// The same. With a `sharding`, each shard's slices are in messages of their own.
    pub fn drain_by(&mut self, sharding: Option<Sharding>) -> Drained {
        self.settle();
        let key = self.digester.key().id();
        let mut messages = Vec::new();
        let mut by_shard = vec![Vec::new(); sharding.map_or(0, Sharding::count) as usize];
        let lists = by_shard.iter_mut().chain([&mut messages]);
        let mut writers: Vec<_> =
            lists.map(|list| Writer::new(key, |message| list.push(message)).sharded(sharding)).collect();
        self.by_ja4.drain(FINGERPRINTS, sharding, &mut writers, &mut self.scratch);
        self.pairings.drain(PAIRINGS, sharding, &mut writers, &mut self.scratch);
        self.addresses.drain(CLIENTS, sharding, &mut writers, &mut self.scratch);
        self.networks.drain(NETWORKS, sharding, &mut writers, &mut self.scratch);
        let mut writer = writers.pop().expect("the last one is for no shard");
        writers.into_iter().for_each(|writer| writer.finish(&Activity::default()));
        self.sampler.drain(|candidate| writer.sample(candidate));
        self.refusals.drain().iter().for_each(|event| writer.refusal(event));
        let newest_event = self.activity.edges().values().map(|edge| edge.newest_event).max();
        newest_event.filter(|_| self.anonymize).into_iter().for_each(|time| writer.anonymized(Minute::of(time)));
        writer.finish(&std::mem::take(&mut self.activity));
        Drained { messages, by_shard }
    }

    fn settle(&mut self) {
        let scratch = &mut self.scratch;
        self.digester.drain(|events, key| {
            self.by_ja4.add(events, key, scratch);
            self.pairings.add(events, key, scratch);
            if self.anonymize {
                self.networks.add(events, key, scratch)
            } else {
                self.addresses.add(events, key, scratch)
            }
        });
    }
}

/// By minute too. In one tally, a value from a fast clock would stand in for the same value now, and then wait in the
/// window for its minute.
struct Tallies<D: Dimension>(Keyed<(D::Key, Minute), Tally>);

impl<D: Dimension> Tallies<D> {
    fn add(&mut self, events: &[Digest], key: &HashKey, scratch: &mut Scratch) {
        let seen = events.iter().filter_map(|digest| D::observe(digest, key).map(|it| ((it.0, digest.minute), it.1)));
        self.0.warm(seen.clone().map(|(key, _)| key), Tally::last_word);
        for (key, sighting) in seen {
            let number = self.0.number(key, Tally::default);
            self.0.entries[number].1.add(sighting, scratch);
        }
    }

    fn drain(
        &mut self,
        tag: u8,
        sharding: Option<Sharding>,
        writers: &mut [Writer<impl FnMut(Vec<u8>)>],
        scratch: &mut Scratch,
    ) {
        for ((key, _), tally) in &mut self.0.entries {
            tally.compact(scratch);
            writers[sharding.map_or(0, |sharding| key.shard(sharding))].tally(tag, *key, tally);
        }
        self.0.clear();
    }
}
