use std::hash::Hasher;
use std::net::IpAddr;
use std::sync::Arc;

use sha2::{Digest, Sha256};
use smallvec::SmallVec;
use whorl_schemas::Timestamp;

use crate::counters::{Counters, Key, Tally};
use crate::expression::{Field, Operand, Reader, Value};
use crate::rule::Effect;
use crate::{Challenge, Rules};

/// So many requests in a period, for each value of some fields.
#[derive(Clone, Debug)]
pub(crate) struct RateLimit {
    terms: Arc<Terms>,
    /// What is asked of a client that is over the limit. With none, it is refused.
    challenge: Option<Challenge>,
    /// Goes into each key. It is the same on each edge that has this rule for this site.
    salt: Key,
    pub(crate) counters: Arc<Counters>,
}

/// What becomes of a request that is one too many.
pub(crate) enum Excess {
    Wait { seconds: u32 },
    Challenge(Challenge),
}

/// The rate limits that want to know how the origin answers one request, such as those on failed logins.
#[derive(Debug)]
pub struct PendingLimits {
    pub(crate) limits: SmallVec<[(RateLimit, Key); 2]>,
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
    pub(crate) is_for_fleet: bool,
}

impl Rules {
    /// The same rules, whose limits count for this site alone, also across a fleet. They share their tables with these.
    #[doc(hidden)]
    pub fn counting_apart(&self, site: &str) -> Self {
        let mut apart = self.clone();
        for rule in &mut apart.rules {
            if let Effect::Limit(limit) = &mut rule.effect {
                limit.salt = digest(salted(limit.salt).chain_update("site").chain_update(site));
            }
        }
        apart
    }

    pub(crate) fn limits(&self) -> impl Iterator<Item = &RateLimit> {
        self.rules.iter().filter_map(|rule| if let Effect::Limit(limit) = &rule.effect { Some(limit) } else { None })
    }
}

impl RateLimit {
    /// Each has a table of its own.
    pub(crate) const MAX_PER_FILE: usize = 32;

    /// `names` are the rule's own and those in its `by`. Edges of every release must make the same salt of them.
    pub(crate) fn new(terms: Terms, names: &[&str], challenge: Option<Challenge>) -> Self {
        let mut hasher = Sha256::new();
        let statuses = terms.statuses.iter().map(|status| u32::from(*status));
        for number in [terms.limit, terms.period_seconds, terms.statuses.len() as u32].into_iter().chain(statuses) {
            hasher.update(number.to_le_bytes());
        }
        for text in names.iter().chain([&&*terms.when]) {
            write_value(Value::Text(text.as_bytes()), &mut |bytes| hasher.update(bytes));
        }
        // A table of one edge's has a secret of its own, and keeps its counts if `by` is only spelt in another way.
        let salt = if terms.is_for_fleet { digest(hasher) } else { Key::default() };
        let counters = Arc::new(Counters::new(u64::from(terms.period_seconds) * 1000));
        Self { terms: Arc::new(terms), challenge, salt, counters }
    }

    pub(crate) fn keep_counts_of(&mut self, old: &Self) {
        if self.terms == old.terms {
            self.counters = Arc::clone(&old.counters);
        }
    }

    /// What the keys of a fleet's limit start with.
    pub(crate) fn fleet_tag(&self) -> Option<u32> {
        self.terms.is_for_fleet.then(|| tag_of(self.salt))
    }

    /// Counts the request, unless it is responses that count.
    pub(crate) fn on_request(&self, reader: &mut Reader<'_>, now: Timestamp) -> Option<Excess> {
        self.excess(reader, now, if self.counts_responses() { Counters::get } else { Counters::add })
    }

    /// Whether this request would be one too many. It is not counted.
    pub(crate) fn is_exceeded(&self, reader: &mut Reader<'_>, now: Timestamp) -> bool {
        self.excess(reader, now, Counters::get).is_some()
    }

    pub(crate) fn fields(&self) -> impl Iterator<Item = &Field> {
        self.terms.by.iter().flat_map(Operand::fields)
    }

    pub(crate) fn counts_responses(&self) -> bool {
        !self.terms.statuses.is_empty()
    }

    pub(crate) fn add_if_pending(&self, reader: &mut Reader<'_>, pending_limits: &mut PendingLimits) {
        let Some(key) = self.key(reader, None) else { return };
        let now = pending_limits.arrived;
        let is_over = |_: &Key| self.counters.get(key, now.as_millis()).is_some_and(|it| it.count >= self.terms.limit);
        let key = self.key_of_pass(reader, now).filter(is_over).unwrap_or(key);
        pending_limits.limits.push((self.clone(), key));
    }

    /// Past the limit, a pass has an allowance of its own, as large as the limit.
    fn excess(
        &self,
        reader: &mut Reader<'_>,
        now: Timestamp,
        count: fn(&Counters, Key, u64) -> Option<Tally>,
    ) -> Option<Excess> {
        let over = |key| count(&self.counters, key, now.as_millis()).filter(|before| before.count >= self.terms.limit);
        let before = over(self.key(reader, None)?)?;
        let wait = Excess::Wait { seconds: before.left_ms.div_ceil(1000).min(self.terms.period_seconds.into()) as u32 };
        let Some(challenge) = self.challenge else { return Some(wait) };
        let Some(key) = self.key_of_pass(reader, now) else { return Some(Excess::Challenge(challenge)) };
        over(key)?;
        // Where a proxy has a challenge of its own, a new solution looks like the old one, and would never help.
        Some(if reader.request().pass.is_some() { Excess::Challenge(challenge) } else { wait })
    }

    /// None unless the client has passed this limit's challenge.
    fn key_of_pass(&self, reader: &mut Reader<'_>, now: Timestamp) -> Option<Key> {
        self.challenge.filter(|challenge| challenge.is_met_by(reader.request(), now))?;
        let issued = reader.request().pass.map(|pass| pass.issued);
        self.key(reader, Some(issued.unwrap_or_default()))
    }

    /// A fleet has no secret in common, so its keys are too long for anyone to find values that give another's.
    fn key(&self, reader: &mut Reader<'_>, pass: Option<Timestamp>) -> Option<Key> {
        if self.terms.is_for_fleet {
            let mut hasher = salted(self.salt);
            self.write_fields(reader, pass, &mut |bytes| hasher.update(bytes))?;
            let [first, second] = digest(hasher);
            Some([u64::from(tag_of(self.salt)) << 32 | first >> 32, second])
        } else {
            let mut hasher = self.counters.hasher();
            hasher.write_u64(self.salt[0]);
            self.write_fields(reader, pass, &mut |bytes| hasher.write(bytes))?;
            Some([0, hasher.finish()])
        }
    }

    /// None if a field is absent: all who lack it would otherwise share a count, and be limited for one another.
    fn write_fields(
        &self,
        reader: &mut Reader<'_>,
        pass: Option<Timestamp>,
        write: &mut impl FnMut(&[u8]),
    ) -> Option<()> {
        for operand in &self.terms.by {
            write_value(reader.read(operand)?, write);
        }
        if let Some(issued) = pass {
            write(&issued.as_millis().to_le_bytes());
        }
        Some(())
    }
}

pub(crate) fn tag_of(key: Key) -> u32 {
    (key[0] >> 32) as u32
}

fn write_value(value: Value<'_>, write: &mut impl FnMut(&[u8])) {
    match value {
        Value::Text(text) => {
            write(&(text.len() as u64).to_le_bytes());
            write(text);
        }
        Value::Number(number) => write(&number.to_le_bytes()),
        Value::Flag(flag) => write(&[flag.into()]),
        Value::Address(IpAddr::V4(address)) => write(&address.to_ipv6_mapped().octets()),
        // One subscriber has a whole /64 to choose from.
        Value::Address(IpAddr::V6(address)) => write(&(address.to_bits() >> 64 << 64).to_be_bytes()),
    }
}

fn salted(salt: Key) -> Sha256 {
    Sha256::new().chain_update(salt[0].to_le_bytes()).chain_update(salt[1].to_le_bytes())
}

fn digest(hasher: Sha256) -> Key {
    let hash = hasher.finalize();
    let (words, _) = hash.as_chunks();
    [u64::from_le_bytes(words[0]), u64::from_le_bytes(words[1])]
}
