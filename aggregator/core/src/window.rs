use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use whorl_schemas::span::{Minute, Span};
use whorl_schemas::{Event, Ja4};
use whorl_snapshot::internal::Rows;

use crate::keys::{Keys, each};
use crate::message::{Contents, Writer};
use crate::sample::Sample;
use crate::unsaved::Unsaved;
use crate::{Activity, Holding, KeyId, Load, MessageError, MinuteRecord, Refusals, Shed, Traffic, Weighted, lock};

/// So much of messages is enough to share among the cores, and is some tens of milliseconds of work.
pub const BATCH_BYTES: usize = 8 << 20;
/// The least that a slice takes in a message.
const SLICE_BYTES: usize = 34;

/// Everything that is known about the last hour, and the refusals of longer ago.
pub struct Window {
    span: Span,
    pub(crate) keys: Keys,
    /// Of all keys together, the minutes ahead included.
    loads: BTreeMap<Minute, Load>,
    samples: BTreeMap<Minute, Sample>,
    refusals: Refusals,
    /// The newest minute whose addresses were cut to their networks.
    anonymized: Option<Minute>,
    activity: Activity,
    revision: u64,
    /// The revision in which each minute last changed.
    revisions: BTreeMap<Minute, u64>,
    /// `None` unless history is kept. With a lock of its own, its writer only has to read the window.
    unsaved: Option<Mutex<Unsaved>>,
}

/// What a merge did not keep.
#[derive(Debug, Default)]
pub struct LeftOut {
    /// One for each message that could not be read.
    pub errors: Vec<MessageError>,
    /// The requests that are before the window.
    pub too_old: u64,
    pub fingerprints: Shed,
    /// Pairings, addresses and networks that were shed.
    pub other_keys: u64,
}

/// Filling it.
impl Window {
    pub fn new(span: Span, keeps_history: bool) -> Self {
        Self::with_holding(Holding::Everything, span, keeps_history)
    }

    pub fn with_holding(holding: Holding, span: Span, keeps_history: bool) -> Self {
        Self {
            span,
            keys: Keys::new(holding),
            loads: BTreeMap::new(),
            samples: BTreeMap::new(),
            refusals: Refusals::default(),
            anonymized: None,
            activity: Activity::default(),
            revision: 0,
            revisions: BTreeMap::new(),
            unsaved: keeps_history.then(Mutex::default),
        }
    }

    /// Past so many fingerprints, or a shard's share of them, it sheds the quietest. What it holds then depends on the
    /// order of its messages.
    pub fn limited_to(mut self, max_keys: usize) -> Self {
        self.keys.max_fingerprints = max_keys;
        self
    }

    /// An empty one to take its place. Its revisions are all new, so nothing that was cached passes for its own.
    pub fn successor(&self, span: Span) -> Self {
        let window = Self::with_holding(self.holding(), span, self.unsaved.is_some());
        let mut window = window.limited_to(self.keys.max_fingerprints);
        window.revision = self.revision + 1;
        window.refusals.outnumber(&self.refusals);
        window
    }

    /// One with nothing but its refusals, for a replay that may bring the newest of them again.
    pub fn into_refusals(self) -> Self {
        let empty = self.successor(self.span);
        Self { refusals: self.refusals.before_replay(), anonymized: self.anonymized, ..empty }
    }

    /// Merges one message, whole or not at all.
    pub fn merge(&mut self, message: &[u8], key: KeyId) -> Result<LeftOut, MessageError> {
        let mut left_out = self.merge_all(&[message], key);
        left_out.errors.pop().map_or(Ok(left_out), Err)
    }

    /// Merges each message whole or not at all, on all cores.
    pub fn merge_all(&mut self, messages: &[impl AsRef<[u8]>], key: KeyId) -> LeftOut {
        let mut left_out = LeftOut::default();
        let mut messages: Vec<_> = messages.iter().map(AsRef::as_ref).collect();
        let slices = messages.iter().map(|message| message.len()).sum::<usize>() / SLICE_BYTES;
        let read = each(&mut messages, slices, |_, message| Contents::read(message, key, &self.keys.router));
        let read = read.into_iter().filter_map(|it| it.map_err(|error| left_out.errors.push(error)).ok());
        let contents: Vec<_> = read.collect();

        left_out.too_old = self.merge_keys(&contents);
        (left_out.fingerprints, left_out.other_keys) = self.keys.shed();
        self.activity.note_shed(self.span.newest, left_out.fingerprints);
        contents.into_iter().for_each(|contents| self.merge_rest(contents));
        left_out
    }

    /// Returns the requests that are before the window.
    fn merge_keys(&mut self, contents: &[Contents<'_>]) -> u64 {
        let mut too_old = 0u64;
        let mut loads = BTreeMap::<Minute, Load>::new();
        for arrivals in self.keys.merge(contents, self.span) {
            too_old = too_old.saturating_add(arrivals.too_old);
            arrivals.loads.into_iter().for_each(|(minute, load)| loads.entry(minute).or_default().add(load));
        }
        for (minute, load) in loads {
            self.loads.entry(minute).or_default().add(load);
            _ = (minute <= self.span.newest).then(|| self.touch(minute));
        }
        let mut slices = contents.iter().flat_map(|contents| &contents.by_stripe);
        self.revision += u64::from(slices.any(|slices| !slices.by_ja4.is_empty()));
        if self.keys.is_flooded_ahead() {
            self.take_in(Minute(u32::MAX));
        }
        too_old
    }

    fn merge_rest(&mut self, contents: Contents<'_>) {
        for candidate in contents.candidates {
            let minute = Minute::of(candidate.event.ts.unwrap_or_default());
            if minute >= self.span.oldest {
                self.samples.entry(minute).or_default().offer(candidate);
                self.touch(minute);
            }
        }
        contents.refusals.into_iter().for_each(|event| self.refusals.add(event.into_owned()));
        self.refusals.expire(self.span.newest);
        self.anonymized = self.anonymized.max(contents.anonymized);
        self.activity.merge(&contents.activity);
    }

    /// For one with no keys: takes what all shards add up to, and whether their rows have changed.
    pub(crate) fn adopt(&mut self, loads: BTreeMap<Minute, Load>, has_changes: bool) {
        for (minute, load) in &loads {
            if self.loads.get(minute) != Some(load) {
                self.touch(*minute);
            }
        }
        self.loads = loads;
        self.revision += u64::from(has_changes);
    }

    fn take_in(&mut self, newest: Minute) {
        self.keys.take_in(newest).into_iter().for_each(|minute| self.touch(minute));
    }

    fn touch(&mut self, minute: Minute) {
        self.revision += 1;
        self.revisions.insert(minute, self.revision);
        if let Some(unsaved) = &mut self.unsaved {
            unsaved.get_mut().unwrap_or_else(PoisonError::into_inner).minutes.insert(minute);
        }
    }

    /// Moves on to `span`. It never moves back, since what has expired is gone.
    pub fn advance(&mut self, span: Span) {
        self.advance_with(span, BTreeMap::new());
    }

    /// One with no keys must be given the traffic of the minutes in [`Self::unsaved_before`] that span. Any other counts as lost.
    pub fn advance_with(&mut self, span: Span, mut leaving: BTreeMap<Minute, Traffic>) {
        self.activity.expire(span.oldest);
        if span.newest <= self.span.newest {
            return;
        }
        self.take_in(span.newest);
        if let Some(mut unsaved) = self.unsaved.as_ref().map(lock) {
            if self.holding() == Holding::NoKeys {
                let lost = unsaved.minutes.range(..span.oldest).filter(|minute| !leaving.contains_key(minute)).count();
                unsaved.lost_minutes += lost as u64;
            }
            let mut traffic = |minute| leaving.remove(&minute).unwrap_or_else(|| self.traffic(minute));
            unsaved.set_aside(span.oldest, |minute| self.record(minute, traffic(minute)));
        }
        self.keys.expire(span.oldest);
        self.loads.retain(|minute, _| *minute >= span.oldest);
        self.samples.retain(|minute, _| *minute >= span.oldest);
        self.revisions.retain(|minute, _| *minute >= span.oldest);
        self.refusals.expire(span.newest);
        self.span = span;
        self.revision += 1;
    }

    /// The rows that have changed, come or gone since the last call, in several pieces.
    pub(crate) fn changes(&mut self) -> Vec<Rows> {
        self.keys.changes()
    }
}

/// For history.
impl Window {
    /// The oldest minute that changed since it was last taken, if it is not before `from`, or has left the window.
    pub fn take_unsaved(&self, from: Minute) -> Option<MinuteRecord> {
        let mut unsaved = lock(self.unsaved.as_ref()?);
        if let Some(record) = unsaved.expired.pop_front() {
            return Some(record);
        }
        let minute = *unsaved.minutes.range(from..).next().filter(|minute| **minute <= self.span.newest)?;
        unsaved.minutes.remove(&minute);
        Some(self.record(minute, self.traffic(minute)))
    }

    /// Gives back a minute that was taken, and could not be saved.
    pub fn mark_unsaved(&self, minute: Minute) {
        self.unsaved.iter().for_each(|unsaved| _ = lock(unsaved).minutes.insert(minute));
    }

    pub fn unsaved_before(&self, span: Span) -> Vec<Minute> {
        let before = |unsaved: &Mutex<Unsaved>| lock(unsaved).minutes.range(..span.oldest).copied().collect();
        self.unsaved.as_ref().map_or_else(Vec::new, before)
    }

    /// How many minutes were dropped before history could take them.
    pub fn lost_minutes(&self) -> u64 {
        self.unsaved.as_ref().map_or(0, |unsaved| lock(unsaved).lost_minutes)
    }

    pub fn traffic(&self, minute: Minute) -> Traffic {
        self.keys.stripes.iter().flat_map(|stripe| stripe.traffic(minute)).collect()
    }

    fn record(&self, minute: Minute, traffic: Traffic) -> MinuteRecord {
        MinuteRecord { minute, traffic, samples: self.samples(minute).collect() }
    }
}

/// Reading it.
impl Window {
    pub fn samples(&self, minute: Minute) -> impl Iterator<Item = Weighted> {
        self.samples.get(&minute).into_iter().flat_map(Sample::weighted)
    }

    /// The samples of all its minutes that are `wanted`.
    pub fn samples_where(&self, wanted: impl Fn(&Event<'_>) -> bool) -> Vec<Weighted> {
        let minutes = (self.span.oldest.0..=self.span.newest.0).map(Minute);
        minutes.flat_map(|minute| self.samples(minute)).filter(|(event, _)| wanted(event)).collect()
    }

    /// The minutes that had requests.
    pub fn loads(&self) -> BTreeMap<Minute, Load> {
        self.loads.range(..=self.span.newest).map(|(minute, load)| (*minute, *load)).collect()
    }

    /// The same of one fingerprint, if the window holds it.
    pub fn loads_of(&self, ja4: Ja4) -> BTreeMap<Minute, Load> {
        let mut loads = BTreeMap::<Minute, Load>::new();
        if let Some(stripe) = self.keys.router.stripe_of(ja4) {
            let table = &self.keys.stripes[stripe].by_ja4;
            table.counts(&ja4, |count| loads.entry(count.minute).or_default().add(Load::of(count)));
        }
        loads
    }

    pub fn stripes(&self) -> usize {
        self.keys.stripes.len()
    }

    /// Each load of a stripe's fingerprints before the minute `split`, and from it on.
    pub(crate) fn split_loads(&self, stripe: usize, split: Minute) -> impl Iterator<Item = (Ja4, [Load; 2])> {
        self.keys.stripes[stripe].by_ja4.tallies().map(move |(ja4, tally)| {
            let mut parts = [Load::default(); 2];
            tally.counts(|count| parts[usize::from(count.minute >= split)].add(Load::of(count)));
            (ja4, parts)
        })
    }

    pub fn refusals(&self) -> &Refusals {
        &self.refusals
    }

    /// Whether any sample or refusal may have its network in place of its address.
    pub fn is_anonymized(&self) -> bool {
        self.anonymized.is_some_and(|through| through.0 + Refusals::MINUTES >= self.span.newest.0)
    }

    /// The minutes that had requests, each with the [`Self::revision`] in which it last changed.
    pub fn revisions(&self) -> impl Iterator<Item = (Minute, u64)> {
        self.revisions.range(..=self.span.newest).map(|(minute, revision)| (*minute, *revision))
    }

    pub fn holding(&self) -> Holding {
        self.keys.router.holding
    }

    pub fn span(&self) -> Span {
        self.span
    }

    pub fn activity(&self) -> &Activity {
        &self.activity
    }

    /// Changes whenever the rows may have.
    pub fn revision(&self) -> u64 {
        self.revision
    }

    /// After all keys.
    pub(crate) fn dump_rest(&self, mut writer: Writer<impl FnMut(Vec<u8>)>) {
        self.keys.stripes.iter().flat_map(|stripe| stripe.by_ja4.gaps()).for_each(|gap| writer.gap(gap));
        self.samples.values().flat_map(Sample::candidates).for_each(|candidate| writer.sample(candidate));
        self.refusals.iter().for_each(|event| writer.refusal(event));
        self.anonymized.into_iter().for_each(|through| writer.anonymized(through));
        writer.finish(&self.activity);
    }
}
