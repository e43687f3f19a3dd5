use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::{Mutex, PoisonError};

use whorl_schemas::span::{Minute, Span};
use whorl_schemas::{Event, Ja4};
use whorl_snapshot::internal::Rows;

use crate::dump::Shards;
use crate::keyed::WARM_BATCH;
use crate::lock;
use crate::message::{Contents, FINGERPRINTS, Writer};
use crate::sample::Sample;
use crate::slice::Slice;
use crate::{Activity, ByJa4, Context, Counters, KeyId, Load, MessageError, Refusals, Shed, Table, Weighted};

/// Everything that is known about the last hour, and the refusals of longer ago.
pub struct Window {
    span: Span,
    max_keys: usize,
    by_ja4: Table<ByJa4>,
    context: Context,
    /// Slices from fast clocks wait here for their minute.
    ahead: BTreeMap<Minute, Table<ByJa4>>,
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
#[derive(Debug)]
pub struct LeftOut {
    /// The message's requests that are before the window.
    pub too_old: u64,
    pub fingerprints: Shed,
    /// Pairings, addresses and networks that were shed.
    pub other_keys: u64,
}

/// One minute, as history keeps it.
pub struct MinuteRecord {
    pub minute: Minute,
    pub traffic: Vec<(Ja4, Counters)>,
    pub samples: Vec<Weighted>,
}

#[derive(Default)]
struct Unsaved {
    /// Still in the window, so an outage of up to an hour costs no memory.
    minutes: BTreeSet<Minute>,
    expired: VecDeque<MinuteRecord>,
    lost_minutes: u64,
}

impl Window {
    /// About 300 MB.
    const MAX_UNSAVED_ROWS: usize = 1_000_000;

    pub fn new(span: Span, keeps_history: bool) -> Self {
        Self {
            span,
            max_keys: usize::MAX,
            by_ja4: Table::default(),
            context: Context::default(),
            ahead: BTreeMap::new(),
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

    /// Past so many fingerprints it sheds the quietest. What it holds then depends on the order of its messages.
    pub fn limited_to(self, max_keys: usize) -> Self {
        Self { max_keys, ..self }
    }

    /// An empty one to take its place. Its revisions are all new, so nothing that was cached passes for its own.
    pub fn successor(&self, span: Span) -> Self {
        let mut window = Self::new(span, self.unsaved.is_some()).limited_to(self.max_keys);
        window.revision = self.revision + 1;
        window.refusals.outnumber(&self.refusals);
        window
    }

    /// Merges one message, whole or not at all.
    pub fn merge(&mut self, message: &[u8], key: KeyId) -> Result<LeftOut, MessageError> {
        let contents = Contents::read(message, key)?;
        let too_old = self.merge_fingerprints(&contents.by_ja4);
        contents.gaps.iter().for_each(|(key, through)| self.by_ja4.restore_gap(*key, *through));
        // Counting a flood from the future some minutes early lets one table decide what is shed.
        if self.ahead.values().map(Table::keys).sum::<usize>() > self.max_keys / 8 {
            self.take_in(Minute(u32::MAX));
        }
        let fingerprints = self.by_ja4.shed_past(self.max_keys);
        self.activity.note_shed(self.span.newest, fingerprints);
        let other_keys = self.context.merge(&contents.context, self.span.oldest, self.max_keys);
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
        Ok(LeftOut { too_old, fingerprints, other_keys })
    }

    /// Returns the requests that are before the window.
    fn merge_fingerprints(&mut self, slices: &[(Ja4, Slice<'_>)]) -> u64 {
        let Span { oldest, newest } = self.span;
        // By minute from the window's first, which is quicker than the map.
        let mut loads = [Load::default(); 2 * Span::MINUTES as usize];
        let mut too_old = 0u64;
        for batch in slices.chunks(WARM_BATCH) {
            self.by_ja4.warm(batch.iter().map(|(ja4, _)| *ja4));
            for (ja4, slice) in batch {
                for (minute, run) in slice.runs(|minute| (minute >= oldest).then(|| minute.max(newest))) {
                    let Some(minute) = minute else {
                        run.counts(|count| too_old = too_old.saturating_add(count.weight));
                        continue;
                    };
                    let table = if minute > newest { self.ahead.entry(minute).or_default() } else { &mut self.by_ja4 };
                    table.merge_one(*ja4, run);
                    run.counts(|count| match loads.get_mut((count.minute.0 - oldest.0) as usize) {
                        Some(load) => load.add(Load::of(count)),
                        None => self.loads.entry(count.minute).or_default().add(Load::of(count)),
                    });
                }
            }
        }
        for (minute, load) in (oldest.0..).map(Minute).zip(loads).filter(|(_, load)| load.reqs > 0) {
            self.loads.entry(minute).or_default().add(load);
            _ = (minute <= newest).then(|| self.touch(minute));
        }
        self.revision += u64::from(!slices.is_empty());
        too_old
    }

    /// Ends the wait of the minutes ahead, up to `newest`.
    fn take_in(&mut self, newest: Minute) {
        while let Some(due) = self.ahead.first_entry().filter(|entry| *entry.key() <= newest) {
            let (minute, table) = due.remove_entry();
            self.by_ja4.merge_table(table);
            self.touch(minute);
        }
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
        self.activity.expire(span.oldest);
        if span.newest <= self.span.newest {
            return;
        }
        self.take_in(span.newest);
        self.set_unsaved_aside(span.oldest);
        self.by_ja4.expire(span.oldest);
        self.context.expire(span.oldest);
        self.loads.retain(|minute, _| *minute >= span.oldest);
        self.samples.retain(|minute, _| *minute >= span.oldest);
        self.revisions.retain(|minute, _| *minute >= span.oldest);
        self.refusals.expire(span.newest);
        self.span = span;
        self.revision += 1;
    }

    fn set_unsaved_aside(&self, oldest: Minute) {
        let Some(mut unsaved) = self.unsaved.as_ref().map(lock) else { return };
        let staying = unsaved.minutes.split_off(&oldest);
        let leaving = std::mem::replace(&mut unsaved.minutes, staying);
        unsaved.expired.extend(leaving.into_iter().map(|minute| self.record(minute)));
        while unsaved.expired.iter().map(MinuteRecord::rows).sum::<usize>() > Self::MAX_UNSAVED_ROWS {
            unsaved.expired.pop_front();
            unsaved.lost_minutes += 1;
        }
    }

    /// The oldest minute that changed since it was last taken, if it is not before `from`, or has left the window.
    pub fn take_unsaved(&self, from: Minute) -> Option<MinuteRecord> {
        let mut unsaved = lock(self.unsaved.as_ref()?);
        if let Some(record) = unsaved.expired.pop_front() {
            return Some(record);
        }
        let minute = *unsaved.minutes.range(from..).next().filter(|minute| **minute <= self.span.newest)?;
        unsaved.minutes.remove(&minute);
        Some(self.record(minute))
    }

    /// How many minutes were dropped before history could take them.
    pub fn lost_minutes(&self) -> u64 {
        self.unsaved.as_ref().map_or(0, |unsaved| lock(unsaved).lost_minutes)
    }

    fn record(&self, minute: Minute) -> MinuteRecord {
        let traffic = self.by_ja4.tallies().filter_map(|(ja4, tally)| {
            let mut counters = Counters::default();
            tally.counts(|count| _ = (count.minute == minute).then(|| counters.add(count)));
            (counters.reqs > 0).then_some((ja4, counters))
        });
        MinuteRecord { minute, traffic: traffic.collect(), samples: self.samples(minute).collect() }
    }

    pub fn samples(&self, minute: Minute) -> impl Iterator<Item = Weighted> {
        self.samples.get(&minute).into_iter().flat_map(Sample::weighted)
    }

    /// The samples of all its minutes that are `wanted`.
    pub fn samples_where(&self, wanted: impl Fn(&Event<'_>) -> bool) -> Vec<Weighted> {
        let minutes = (self.span.oldest.0..=self.span.newest.0).map(Minute);
        minutes.flat_map(|minute| self.samples(minute)).filter(|(event, _)| wanted(event)).collect()
    }

    /// The rows that have changed, come or gone since the last call.
    pub fn changes(&mut self) -> Rows {
        let mut rows = Rows::with_capacity(self.by_ja4.changed());
        self.by_ja4.changes(&mut rows);
        self.context.changes(&mut rows);
        rows
    }

    /// The minutes that had requests, of one fingerprint or of all.
    pub fn loads(&self, ja4: Option<Ja4>) -> BTreeMap<Minute, Load> {
        let mut loads = BTreeMap::<Minute, Load>::new();
        match ja4 {
            Some(ja4) => self.by_ja4.counts(&ja4, |count| loads.entry(count.minute).or_default().add(Load::of(count))),
            None => loads.extend(self.loads.range(..=self.span.newest)),
        }
        loads
    }

    /// Each fingerprint's load before the minute `split`, and from it on, without the first `skipped` of them. New ones
    /// come last, and the others keep their order for as long as [`Self::key_order`] is the same.
    pub fn split_loads(&self, split: Minute, skipped: usize) -> impl Iterator<Item = (Ja4, [Load; 2])> {
        self.by_ja4.tallies_after(skipped).map(move |(ja4, tally)| {
            let mut parts = [Load::default(); 2];
            tally.counts(|count| parts[usize::from(count.minute >= split)].add(Load::of(count)));
            (ja4, parts)
        })
    }

    pub fn key_order(&self) -> (Span, Shed) {
        (self.span, self.activity.shed())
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

    pub(crate) fn dump_keys(&self, shards: &Shards, writer: &mut Writer<impl FnMut(Vec<u8>)>) {
        self.ahead.values().chain([&self.by_ja4]).for_each(|table| table.dump(FINGERPRINTS, shards, writer));
        self.context.dump(shards, writer);
    }

    /// After all keys.
    pub(crate) fn dump_rest(&self, mut writer: Writer<impl FnMut(Vec<u8>)>) {
        self.by_ja4.gaps().for_each(|gap| writer.gap(gap));
        self.samples.values().flat_map(Sample::candidates).for_each(|candidate| writer.sample(candidate));
        self.refusals.iter().for_each(|event| writer.refusal(event));
        self.anonymized.into_iter().for_each(|through| writer.anonymized(through));
        writer.finish(&self.activity);
    }
}

impl MinuteRecord {
    pub fn rows(&self) -> usize {
        self.traffic.len() + self.samples.len()
    }
}
