use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::{Mutex, PoisonError};

use whorl_schemas::Ja4;
use whorl_schemas::span::{Minute, Span};
use whorl_snapshot::internal::Row;

use super::message::{Contents, Writer};
use super::sample::Sample;
use super::{Activity, ByJa4, Context, Counters, KeyId, Load, MessageError, Shed, Table, Weighted};
use crate::analysis::lock;

/// Everything that is known about the last hour.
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
    activity: Activity,
    revision: u64,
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
            activity: Activity::default(),
            revision: 0,
            unsaved: keeps_history.then(Mutex::default),
        }
    }

    /// Past so many fingerprints it sheds the quietest. What it holds then depends on the order of its messages.
    pub fn limited_to(self, max_keys: usize) -> Self {
        Self { max_keys, ..self }
    }

    /// Merges one message, whole or not at all.
    pub fn merge(&mut self, message: &[u8], key: KeyId) -> Result<LeftOut, MessageError> {
        let contents = Contents::read(message, key)?;
        let mut too_old = 0u64;
        for (key, minute, slice) in &contents.by_ja4 {
            if *minute < self.span.oldest {
                too_old = too_old.saturating_add(slice.load().reqs);
                continue;
            }
            self.loads.entry(*minute).or_default().add(slice.load());
            if *minute > self.span.newest {
                self.ahead.entry(*minute).or_default().merge(*key, *minute, slice);
            } else {
                self.by_ja4.merge(*key, *minute, slice);
                self.touch(*minute);
            }
        }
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
        self.activity.merge(&contents.activity);
        Ok(LeftOut { too_old, fingerprints, other_keys })
    }

    /// Ends the wait of the minutes ahead, up to `newest`.
    fn take_in(&mut self, newest: Minute) {
        while let Some(due) = self.ahead.first_entry().filter(|entry| *entry.key() <= newest) {
            let (minute, table) = due.remove_entry();
            table.slices(|key, minute, slice| self.by_ja4.merge(key, minute, slice));
            self.touch(minute);
        }
    }

    fn touch(&mut self, minute: Minute) {
        self.revision += 1;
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
        MinuteRecord { minute, traffic: self.by_ja4.minute(minute).collect(), samples: self.samples(minute).collect() }
    }

    pub fn samples(&self, minute: Minute) -> impl Iterator<Item = Weighted> {
        self.samples.get(&minute).into_iter().flat_map(Sample::weighted)
    }

    pub fn rows(&mut self) -> &[Row] {
        self.context.refresh();
        self.by_ja4.rows()
    }

    /// What [`Self::rows`] last returned.
    pub fn last_rows(&self) -> &[Row] {
        self.by_ja4.last_rows()
    }

    /// As of the last [`Self::rows`].
    pub fn context(&self) -> &Context {
        &self.context
    }

    /// The minutes that had requests, of one fingerprint or of all.
    pub fn loads(&self, ja4: Option<Ja4>) -> BTreeMap<Minute, Load> {
        let mut loads = BTreeMap::<Minute, Load>::new();
        match ja4 {
            Some(ja4) => self.by_ja4.loads(&ja4, |minute, load| loads.entry(minute).or_default().add(load)),
            None => loads.extend(self.loads.range(..=self.span.newest)),
        }
        loads
    }

    /// Each fingerprint's load before the minute `split`, and from it on.
    pub fn split_loads(&self, split: Minute) -> impl Iterator<Item = (Ja4, [Load; 2])> {
        self.by_ja4.split_loads(split)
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

    /// Hands over messages that merge back into an equal window.
    pub fn dump(&self, key: KeyId, emit: impl FnMut(Vec<u8>)) {
        let mut writer = Writer::new(key, emit);
        for table in self.ahead.values().chain([&self.by_ja4]) {
            table.slices(|key, minute, slice| writer.slice::<ByJa4>(key, minute, slice));
        }
        self.by_ja4.gaps().for_each(|gap| writer.gap(gap));
        self.context.dump(&mut writer);
        self.samples.values().flat_map(Sample::candidates).for_each(|candidate| writer.sample(candidate));
        writer.finish(&self.activity);
    }
}

impl MinuteRecord {
    pub fn rows(&self) -> usize {
        self.traffic.len() + self.samples.len()
    }
}
