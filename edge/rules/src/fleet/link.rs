//! An edge's side of the sharing.

use std::sync::Arc;
use std::time::Instant;

use whorl_schemas::Timestamp;

use super::{Answer, Count, MAX_COUNTS, MAX_LIMITS, Report, keep_highest};
use crate::Rules;
use crate::counters::{Counters, Period};
use crate::limit::tag_of;

/// The limits that an edge shares, each once, in the order of their tags.
#[derive(Clone, Debug, Default)]
pub struct FleetLimits(Vec<(u32, Arc<Counters>)>);

/// One edge's dealings with one hub: a report, then its answer or its failure, and so on.
#[derive(Debug)]
pub struct Link {
    edge: u64,
    /// This hub's bit in the tables.
    bit: u32,
    limits: FleetLimits,
    contact: Option<Contact>,
    reported: Timestamp,
}

/// A time by the clock that requests are counted by, and by one that is never set.
#[derive(Clone, Copy, Debug)]
pub struct Moment {
    pub wall: Timestamp,
    pub steady: Instant,
}

/// What the hub's last answer told.
#[derive(Debug)]
struct Contact {
    hub: u64,
    heard: u64,
    /// By the time `answered`, the hub's clock had reached this.
    hub_ms: u64,
    answered: Instant,
    /// The hub may lack any count.
    is_new: bool,
}

impl FleetLimits {
    /// The same rules may come more than once.
    pub fn of<'a>(rules: impl IntoIterator<Item = &'a Rules>) -> Self {
        let limits = rules.into_iter().flat_map(Rules::limits);
        let mut all: Vec<_> = limits.filter_map(|it| Some((it.fleet_tag()?, Arc::clone(&it.counters)))).collect();
        all.sort_unstable_by_key(identity);
        all.dedup_by_key(|limit| identity(limit));
        all.truncate(MAX_LIMITS);
        Self(all)
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn tables(&self) -> Vec<&Counters> {
        let mut tables: Vec<_> = self.0.iter().map(|(_, table)| &**table).collect();
        tables.sort_unstable_by_key(|table| std::ptr::from_ref(*table));
        tables.dedup_by_key(|table| std::ptr::from_ref(*table));
        tables
    }

    fn tables_with(&self, tag: u32) -> impl Iterator<Item = &Counters> {
        let first = self.0.partition_point(|(other, _)| *other < tag);
        self.0[first..].iter().take_while(move |(other, _)| *other == tag).map(|(_, table)| &**table)
    }
}

fn identity((tag, table): &(u32, Arc<Counters>)) -> (u32, *const Counters) {
    (*tag, Arc::as_ptr(table))
}

impl Link {
    /// The tables have a bit for each.
    pub const MAX_HUBS: usize = u32::BITS as usize;

    /// `edge` is a random number, the same for all links of a process. `hub` numbers those, from 0.
    pub fn new(edge: u64, hub: usize) -> Self {
        let bit = 1 << (hub % Self::MAX_HUBS);
        Self { edge, bit, limits: FleetLimits::default(), contact: None, reported: Timestamp::default() }
    }

    /// None if there is no limit to share.
    pub fn report(&mut self, limits: FleetLimits, now: Moment) -> Option<Report> {
        if !limits.0.iter().map(identity).eq(self.limits.0.iter().map(identity)) {
            self.contact = None;
        }
        self.limits = limits;
        self.reported = now.wall;
        (!self.limits.is_empty()).then(|| Report {
            edge: self.edge,
            hub: self.contact.as_ref().map(|contact| contact.hub),
            heard: self.contact.as_ref().map_or(0, |contact| contact.heard),
            limits: self.limits.0.iter().map(|(tag, _)| *tag).collect(),
            counts: self.contact.as_ref().map(|contact| self.take_unsent(contact, now)).unwrap_or_default(),
        })
    }

    pub fn answered(&mut self, answer: &Answer, now: Moment) {
        for Count { key, period, end_ms, own, others } in answer.counts.iter().copied() {
            // The hub read its clock after the report was made.
            let end_ms = self.reported.as_millis().saturating_add(end_ms.saturating_sub(answer.now_ms));
            for table in self.limits.tables_with(tag_of(key)) {
                table.merge(Period { key, name: period, end_ms, own, others }, now.wall.as_millis());
            }
        }
        let is_new = self.contact.as_ref().is_none_or(|contact| contact.hub != answer.hub);
        let Answer { hub, heard, now_ms: hub_ms, .. } = *answer;
        self.contact = Some(Contact { hub, heard, hub_ms, answered: now.steady, is_new });
    }

    /// Whether or not the hub took the report, all is told again once it answers.
    pub fn failed(&mut self) {
        self.contact = None;
    }

    /// The highest counts go first, so that a flood of keys does not hide an offender.
    fn take_unsent(&self, contact: &Contact, now: Moment) -> Vec<Count> {
        let now_ms = now.wall.as_millis();
        let hub_ms = contact.hub_ms.saturating_add(now.steady.duration_since(contact.answered).as_millis() as u64);
        let mut taken = Vec::new();
        for table in self.limits.tables() {
            table.take_unsent(self.bit, contact.is_new, now_ms, |Period { key, name, end_ms, own, others }| {
                let end_ms = hub_ms.saturating_add(end_ms - now_ms);
                taken.push((table, Count { key, period: name, end_ms, own, others }));
            });
            for (table, count) in keep_highest(&mut taken, MAX_COUNTS, |(_, count)| count.total()) {
                table.put_back(count.key, self.bit, now_ms);
            }
        }
        taken.into_iter().map(|(_, count)| count).collect()
    }
}
