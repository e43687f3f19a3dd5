use std::hash::Hasher;
use std::net::IpAddr;
use std::sync::Arc;

use smallvec::SmallVec;
use whorl_schemas::Timestamp;

use crate::counters::Counters;
use crate::expression::{Field, Operand, Reader, Value};

/// So many requests in a period, for each value of some fields.
#[derive(Clone, Debug)]
pub(crate) struct RateLimit {
    terms: Arc<Terms>,
    counters: Arc<Counters>,
}

/// The rate limits that want to know how the origin answers one request, such as those on failed logins.
#[derive(Debug)]
pub struct PendingLimits {
    pub(crate) limits: SmallVec<[(RateLimit, u64); 2]>,
    pub(crate) arrived: Timestamp,
}

/// Another name for [`PendingLimits`].
pub type Awaiting = PendingLimits;

impl PendingLimits {
    /// Counts the origin's response, once. A refusal that the rules themselves caused is no such response.
    pub fn count(&mut self, status: u16) {
        for (limit, key) in self.limits.drain(..).filter(|(limit, _)| limit.terms.statuses.contains(&status)) {
            limit.counters.add(key, self.arrived.as_millis());
        }
    }
}

/// All that gives a count its meaning.
#[derive(Debug, PartialEq)]
pub(crate) struct Terms {
    pub(crate) when: String,
    pub(crate) limit: u32,
    pub(crate) period_seconds: u32,
    pub(crate) by: Vec<Operand>,
    /// With none, requests are counted instead of responses.
    pub(crate) statuses: Vec<u16>,
}

impl RateLimit {
    /// Each has a table of its own.
    pub(crate) const MAX_PER_FILE: usize = 32;

    pub(crate) fn new(terms: Terms) -> Self {
        Self { counters: Arc::new(Counters::new(u64::from(terms.period_seconds) * 1000)), terms: Arc::new(terms) }
    }

    pub(crate) fn keep_counts_of(&mut self, old: &Self) {
        if self.terms == old.terms {
            self.counters = Arc::clone(&old.counters);
        }
    }

    /// The seconds to wait, if this request is one too many.
    pub(crate) fn on_request(&self, reader: &mut Reader<'_>, now: Timestamp) -> Option<u32> {
        let key = self.key(reader)?;
        let now_ms = now.as_millis();
        let before = match self.terms.statuses.is_empty() {
            true => self.counters.add(key, now_ms),
            false => self.counters.get(key, now_ms),
        }?;
        let seconds = before.left_ms.div_ceil(1000).min(self.terms.period_seconds.into());
        (before.count >= self.terms.limit).then_some(seconds as u32)
    }

    /// Whether this request would be one too many. It is not counted.
    pub(crate) fn is_exceeded(&self, reader: &mut Reader<'_>, now: Timestamp) -> bool {
        let before = self.key(reader).and_then(|key| self.counters.get(key, now.as_millis()));
        before.is_some_and(|before| before.count >= self.terms.limit)
    }

    pub(crate) fn fields(&self) -> impl Iterator<Item = &Field> {
        self.terms.by.iter().flat_map(Operand::fields)
    }

    pub(crate) fn counts_responses(&self) -> bool {
        !self.terms.statuses.is_empty()
    }

    pub(crate) fn add_if_pending(&self, reader: &mut Reader<'_>, pending_limits: &mut PendingLimits) {
        pending_limits.limits.extend(self.key(reader).map(|key| (self.clone(), key)));
    }

    /// None if a field is absent: all who lack it would otherwise share a count, and be limited for one another.
    fn key(&self, reader: &mut Reader<'_>) -> Option<u64> {
        let mut hasher = self.counters.hasher();
        for operand in &self.terms.by {
            match reader.read(operand)? {
                Value::Text(text) => {
                    hasher.write_usize(text.len());
                    hasher.write(text);
                }
                Value::Number(number) => hasher.write_u64(number.to_bits()),
                Value::Flag(flag) => hasher.write_u8(flag.into()),
                Value::Address(IpAddr::V4(address)) => hasher.write_u128(address.to_ipv6_mapped().to_bits()),
                // One subscriber has a whole /64 to choose from.
                Value::Address(IpAddr::V6(address)) => hasher.write_u128(address.to_bits() >> 64 << 64),
            }
        }
        Some(hasher.finish())
    }
}
