use std::collections::hash_map::Entry;

use foldhash::HashMap;
use whorl_schemas::span::{Clock, Minute};
use whorl_schemas::wire::{Chunk, SkipCounts};
use whorl_schemas::{Event, Timestamp};

use super::message::Writer;
use super::sample::Sampler;
use super::slice::Slice;
use super::{Activity, ByAddress, ByJa4, ByNetwork, ByPairing, Digest, Digester, Dimension, Edge, HashKey};

/// Adds events up to slices and samples, until they are drained as messages.
pub struct Combiner {
    digester: Digester,
    by_ja4: Slices<ByJa4>,
    pairings: Slices<ByPairing>,
    /// `None` if addresses are not to be kept.
    addresses: Option<Slices<ByAddress>>,
    networks: Slices<ByNetwork>,
    sampler: Sampler,
    activity: Activity,
}

impl Combiner {
    /// `seed` drives the sampling. With `anonymize`, only an address's /24 or /48 is kept.
    pub fn new(key: HashKey, seed: u64, anonymize: bool) -> Self {
        Self {
            digester: Digester::new(key),
            by_ja4: Slices(HashMap::default()),
            pairings: Slices(HashMap::default()),
            addresses: (!anonymize).then(|| Slices(HashMap::default())),
            networks: Slices(HashMap::default()),
            sampler: Sampler::new(seed, anonymize),
            activity: Activity::default(),
        }
    }

    /// Adds an event that intake admitted at `received`.
    #[inline]
    pub fn add(&mut self, event: &Event<'_>, received: Timestamp) {
        let time = event.ts.unwrap_or(received);
        let minute = Minute::of(time);
        let digest = self.digester.digest(event);
        let key = self.digester.key();
        self.by_ja4.add(minute, event, &digest, key);
        self.pairings.add(minute, event, &digest, key);
        self.addresses.iter_mut().for_each(|addresses| addresses.add(minute, event, &digest, key));
        self.networks.add(minute, event, &digest, key);
        self.sampler.offer(minute, self.digester.key().hash(&event.ja4.to_packed()), event);
        self.activity
            .hear(event.edge.as_deref().unwrap_or_default(), Edge { last_heard: received, newest_event: time });
    }

    /// Adds what intake admitted and skipped, at a time that `clock` tells from the chunk's.
    pub fn add_chunk(&mut self, chunk: &Chunk<'_>, clock: Clock) {
        chunk.events.iter().for_each(|event| self.add(event, chunk.received));
        self.skip(clock.at(chunk.received), &chunk.skipped);
    }

    pub fn skip(&mut self, now: Timestamp, skipped: &SkipCounts) {
        self.activity.skip(Minute::of(now), skipped);
    }

    /// How many slices wait to be drained.
    pub fn slices(&self) -> usize {
        self.by_ja4.0.len() + self.addresses.as_ref().map_or(self.networks.0.len(), |addresses| addresses.0.len())
    }

    /// Everything since the last call, in messages of under 1 MB.
    pub fn drain(&mut self) -> Vec<Vec<u8>> {
        let mut messages = Vec::new();
        let mut writer = Writer::new(self.digester.key().id(), |message| messages.push(message));
        self.by_ja4.drain(&mut writer);
        self.pairings.drain(&mut writer);
        self.addresses.iter_mut().for_each(|addresses| addresses.drain(&mut writer));
        self.networks.drain(&mut writer);
        self.sampler.drain(|candidate| writer.sample(candidate));
        writer.finish(&std::mem::take(&mut self.activity));
        messages
    }
}

struct Slices<D: Dimension>(HashMap<(D::Key, Minute), Slice>);

impl<D: Dimension> Slices<D> {
    fn drain(&mut self, writer: &mut Writer<impl FnMut(Vec<u8>)>) {
        self.0.drain().for_each(|((key, minute), slice)| writer.slice::<D>(key, minute, &slice));
    }

    #[inline]
    fn add(&mut self, minute: Minute, event: &Event<'_>, digest: &Digest, key: &HashKey) {
        let Some((key, observation)) = D::observe(event, digest, key) else { return };
        match self.0.entry((key, minute)) {
            Entry::Occupied(mut slice) => slice.get_mut().add(observation),
            Entry::Vacant(vacant) => drop(vacant.insert(Slice::One(observation))),
        }
    }
}
