//! A hub's side of the sharing. It is kept in memory alone, since the edges tell a new hub all that they have counted.

use std::collections::{BTreeMap, HashMap, HashSet};

use smallvec::SmallVec;

use super::{Answer, Count, MAX_COUNTS, MAX_LIMITS, Report, keep_highest};
use crate::counters::Key;
use crate::limit::tag_of;

const MAX_PERIOD_MS: u64 = 86_400_000;
const SWEEP_INTERVAL_MS: u64 = 10_000;
/// An edge that has fallen behind gets the highest counts among this many of the newest changes out of turn.
const RECENT_CHANGES: usize = 8 * MAX_COUNTS;

/// The counts of all edges.
#[derive(Debug)]
pub struct Pool {
    hub: u64,
    /// By the serial number of their last change.
    entries: BTreeMap<u64, Entry>,
    serials: HashMap<Key, u64>,
    newest: u64,
    /// Of all entries.
    shares: usize,
    swept_ms: u64,
}

#[derive(Debug)]
struct Entry {
    key: Key,
    period: u32,
    end_ms: u64,
    /// Each edge, with its count.
    shares: SmallVec<[(u64, u32); 1]>,
    total: u32,
}

impl Pool {
    /// A share is one edge's count of one key.
    pub const MAX_SHARES: usize = 250_000;
    const MAX_SHARES_OF_KEY: usize = 1024;

    /// `hub` is a random number.
    pub fn new(hub: u64) -> Self {
        Self { hub, entries: BTreeMap::new(), serials: HashMap::new(), newest: 0, shares: 0, swept_ms: 0 }
    }

    pub fn shares(&self) -> usize {
        self.shares
    }

    /// `now_ms` is by a clock that is never set. The error says which limit the report is past.
    pub fn exchange(&mut self, report: &Report, now_ms: u64) -> Result<Answer, String> {
        if report.counts.len() > MAX_COUNTS || report.limits.len() > MAX_LIMITS {
            return Err(format!("a report may have {MAX_COUNTS} counts and {MAX_LIMITS} limits"));
        }
        let is_for_this_hub = report.hub == Some(self.hub);
        for count in report.counts.iter().filter(|count| is_for_this_hub && count.own > 0 && count.end_ms > now_ms) {
            self.add(report.edge, count, now_ms);
        }
        if self.shares > Self::MAX_SHARES || now_ms.saturating_sub(self.swept_ms) >= SWEEP_INTERVAL_MS {
            self.sweep(now_ms);
        }
        Ok(self.answer(report, if is_for_this_hub { report.heard } else { 0 }, now_ms))
    }

    /// Two periods that are both running become the earlier one, which holds the events of both.
    fn add(&mut self, edge: u64, count: &Count, now_ms: u64) {
        let Count { key, period, own, .. } = *count;
        let end_ms = count.end_ms.min(now_ms + MAX_PERIOD_MS);
        let known = self.serials.get(&key).and_then(|serial| self.entries.remove(serial));
        self.shares -= known.as_ref().map_or(0, |entry| entry.shares.len());
        let running = known.filter(|entry| entry.end_ms > now_ms);
        let mut entry = running.unwrap_or(Entry { key, period, end_ms, shares: SmallVec::new(), total: 0 });
        if entry.period != period && end_ms < entry.end_ms {
            entry.period = period;
            entry.end_ms = end_ms;
        }
        match entry.shares.iter().position(|(other, _)| *other == edge) {
            Some(index) => entry.shares[index].1 = entry.shares[index].1.max(own),
            None if entry.shares.len() < Self::MAX_SHARES_OF_KEY => entry.shares.push((edge, own)),
            None => {}
        }
        entry.total = entry.shares.iter().fold(0, |total, (_, count)| total.saturating_add(*count));
        self.shares += entry.shares.len();
        self.newest += 1;
        self.serials.insert(key, self.newest);
        self.entries.insert(self.newest, entry);
    }

    fn answer(&self, report: &Report, heard: u64, now_ms: u64) -> Answer {
        let limits: HashSet<_> = report.limits.iter().collect();
        let is_wanted = |(_, entry): &(&u64, &Entry)| entry.end_ms > now_ms && limits.contains(&tag_of(entry.key));
        let mut news = self.entries.range(heard.saturating_add(1)..).filter(is_wanted);
        let in_turn: Vec<_> = news.by_ref().take(MAX_COUNTS / 2).collect();
        let mut recent: Vec<_> = news.rev().take(RECENT_CHANGES).collect();
        let left_out = keep_highest(&mut recent, MAX_COUNTS / 2, |(_, entry)| entry.total);
        let heard = in_turn.last().filter(|_| !left_out.is_empty()).map_or(self.newest, |(serial, _)| **serial);
        let counts = in_turn.into_iter().chain(recent).map(|(_, entry)| entry.count_for(report.edge)).collect();
        Answer { hub: self.hub, now_ms, heard, counts }
    }

    /// Forgets the periods that have ended. If that leaves too much, the oldest of the lowest counts go too.
    fn sweep(&mut self, now_ms: u64) {
        self.swept_ms = now_ms;
        let room = if self.shares > Self::MAX_SHARES { Self::MAX_SHARES / 4 * 3 } else { Self::MAX_SHARES };
        let worth = |entry: &Entry| if entry.end_ms > now_ms { entry.total } else { 0 };
        let is_dispensable = |(worth, _): &(u32, u64)| *worth == 0 || self.shares > room;
        let ranked = self.entries.iter().map(|(serial, entry)| (worth(entry), *serial));
        let mut ranked: Vec<_> = ranked.filter(is_dispensable).collect();
        ranked.sort_unstable();
        for (worth, serial) in ranked {
            if worth > 0 && self.shares <= room {
                break;
            }
            if let Some(entry) = self.entries.remove(&serial) {
                self.serials.remove(&entry.key);
                self.shares -= entry.shares.len();
            }
        }
    }
}

impl Entry {
    fn count_for(&self, edge: u64) -> Count {
        let own = self.shares.iter().find(|(other, _)| *other == edge).map_or(0, |(_, count)| *count);
        Count { key: self.key, period: self.period, end_ms: self.end_ms, own, others: self.total - own }
    }
}
