use whorl_schemas::{Action, ProtectMode, Sources, Timestamp};

use crate::exemption::Exemption;
use crate::expression::{Buffer, Reader, other_reading};
use crate::facts::LaterScores;
use crate::limit::{Excess, PendingLimits};
use crate::list::ExternalList;
use crate::rule::{Effect, HeaderChange, Rule};
use crate::{Challenge, Facts, Mistakes, file};

/// The rules of one file, in its order. Many threads may decide by them at once.
#[derive(Clone, Debug, Default)]
pub struct Rules {
    pub(crate) rules: Vec<Rule>,
    pub(crate) header_changes: Vec<HeaderChange>,
    pub(crate) external_lists: Vec<ExternalList>,
    pub(crate) exemptions: Vec<Exemption>,
}

/// What the rules made of one request.
#[derive(Clone, Copy, Debug, Default)]
pub struct Decision {
    /// What is to be done.
    pub action: Action,
    /// The rule that ended the request, or else the first `log` rule that matched; see [`Rules::name`].
    pub rule: Option<usize>,
    /// How long until an exceeded rate limit lets this client in again.
    pub retry_after_seconds: Option<u32>,
    /// What the rule asks for, if the action is a challenge.
    pub challenge: Option<Challenge>,
    /// The mode of the first `protect` rule that matched.
    pub protect: Option<ProtectMode>,
    /// A bit for each header rule that matched.
    header_changes: [u64; 3],
}

/// A reader of the facts, and one with the path's other reading if it has one. Their buffers are too large to return.
macro_rules! readers {
    ($facts:ident, $later_scores:expr, $now:ident, $reader:ident, $other:ident) => {
        let other_path = $facts.request.path.and_then(other_reading);
        let mut other_facts = None;
        let mut path = Buffer::new();
        let mut scratch = Buffer::new();
        let mut other_buffers = None;
        let mut $reader = Reader::new($facts, $later_scores, $now, &mut path, &mut scratch);
        let mut $other = other_path.as_deref().map(|path| {
            let facts: &mut Facts<'_> = other_facts.insert(*$facts);
            facts.request.path = Some(path);
            let (path, scratch) = &mut **other_buffers.insert(Box::new((Buffer::new(), Buffer::new())));
            Reader::new(facts, $later_scores, $now, path, scratch)
        });
    };
}

impl Rules {
    /// The largest file that [`Self::parse`] takes.
    pub const MAX_FILE_BYTES: usize = 1 << 20;

    /// Reads a rules file. With any mistake, none of it is taken.
    pub fn parse(file: &[u8]) -> Result<Self, Mistakes> {
        let rules = file::read(file)?;
        rules.limits().for_each(|limit| limit.counters.allocate());
        Ok(rules)
    }

    /// [`Self::parse`] for one file among many. A limit's table then grows with its keys, so a request may allocate.
    #[doc(hidden)]
    pub fn parse_sparse(file: &[u8]) -> Result<Self, Mistakes> {
        file::read(file)
    }

    /// The number of rules.
    pub fn len(&self) -> usize {
        self.rules.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.rules.is_empty()
    }

    /// The rules' names, in order.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.rules.iter().map(|rule| &*rule.name)
    }

    /// These rules, and then those of another file. The result shares its rate limits' counters with both.
    pub fn followed_by(&self, others: &Self) -> Self {
        let mut all = self.clone();
        all.header_changes.extend_from_slice(&others.header_changes);
        all.external_lists.extend_from_slice(&others.external_lists);
        all.exemptions.extend_from_slice(&others.exemptions);
        all.rules.extend(others.rules.iter().cloned().map(|mut rule| {
            if let Effect::ChangeHeader(change) = &mut rule.effect {
                *change += self.header_changes.len();
            }
            rule
        }));
        all
    }

    /// The name of each rule that is passed over for want of a source or a list, and a sentence that says why.
    #[doc(hidden)]
    pub fn passed_over(&self, lacking: Sources) -> impl Iterator<Item = (&str, String)> {
        self.rules.iter().filter_map(move |rule| Some((&*rule.name, rule.why_passed_over(lacking)?)))
    }

    /// Hands over each rule that a request reaches and matches, and counts nothing.
    pub fn try_out(&self, facts: &Facts<'_>, now: Timestamp, mut matched: impl FnMut(usize)) {
        readers!(facts, None, now, reader, other);
        for (index, rule) in
            self.rules.iter().enumerate().filter(|(_, rule)| rule.matches(&mut reader, &mut other, now))
        {
            matched(index);
            if matches!(rule.effect, Effect::End(_) | Effect::Challenge(_) | Effect::Reply(_)) && !rule.log_only {
                break;
            }
        }
    }

    /// The name of a [`Decision::rule`]; empty if there is no such rule.
    pub fn name(&self, rule: usize) -> &str {
        self.rules.get(rule).map_or("", |rule| &rule.name)
    }

    /// Shares the counters of each rate limit that `old` has unchanged, so that a reload forgives nobody.
    pub fn keep_counts_of(&mut self, old: &Rules) {
        for rule in &mut self.rules {
            if let Effect::Limit(limit) = &mut rule.effect
                && let Some(namesake) = old.rules.iter().find(|old| old.name == rule.name)
                && let Effect::Limit(old) = &namesake.effect
            {
                limit.keep_counts_of(old);
            }
        }
    }

    /// Runs the rules until one ends the request, and counts it toward the rate limits on the way.
    ///
    /// It allocates only while a regular expression warms its cache, to rewrite a value of over 16 KiB, for a path
    /// with two readings, or where a function or a map gives a value of over 512 bytes.
    pub fn decide(&self, facts: &Facts<'_>, now: Timestamp) -> Decision {
        self.decide_with(facts, None, now)
    }

    /// [`Self::decide`], with the attack scores for path traversal and template injection.
    #[doc(hidden)]
    pub fn decide_with(&self, facts: &Facts<'_>, later_scores: LaterScores, now: Timestamp) -> Decision {
        readers!(facts, later_scores, now, reader, other);
        let mut decision = Decision::default();
        for (index, rule) in self.rules.iter().enumerate() {
            if !rule.matches(&mut reader, &mut other, now) {
                continue;
            }
            let (action, retry_after_seconds) = match &rule.effect {
                Effect::Challenge(challenge) if challenge.is_met_by(&facts.request, now) => continue,
                Effect::Challenge(challenge) => {
                    decision.challenge = Some(*challenge).filter(|_| !rule.log_only);
                    (Action::Challenge, None)
                }
                Effect::Protect(mode) if !rule.log_only => {
                    decision.protect = decision.protect.or(Some(*mode));
                    continue;
                }
                Effect::End(action) => (*action, None),
                Effect::Reply(_) => (Action::Block, None),
                Effect::Limit(limit) => match limit.on_request(&mut reader, now) {
                    None => continue,
                    Some(Excess::Wait { seconds }) => (Action::RateLimit, Some(seconds)),
                    Some(Excess::Challenge(challenge)) => {
                        decision.challenge = Some(challenge).filter(|_| !rule.log_only);
                        (Action::Challenge, None)
                    }
                },
                Effect::ChangeHeader(change) if !rule.log_only => {
                    if let Some(word) = decision.header_changes.get_mut(change / 64) {
                        *word |= 1 << (change % 64);
                    }
                    continue;
                }
                Effect::Log | Effect::ChangeHeader(_) | Effect::Protect(_) => (Action::Log, None),
            };
            if action != Action::Log && !rule.log_only {
                return Decision { action, rule: Some(index), retry_after_seconds, ..decision };
            }
            decision.action = Action::Log;
            decision.rule = decision.rule.or(Some(index));
        }
        decision
    }

    /// Whether some rule refuses the request whatever its body and its attack scores turn out to be. It counts nothing.
    #[doc(hidden)]
    pub fn refuses_uninspected(&self, facts: &Facts<'_>, now: Timestamp) -> bool {
        readers!(facts, None, now, reader, other);
        for rule in self.rules.iter().filter(|rule| !rule.log_only && !rule.is_passed_over(facts.request.lacking)) {
            let is_open = rule.needs_inspection;
            let is_certain = !is_open && rule.matches(&mut reader, &mut other, now);
            match &rule.effect {
                Effect::End(Action::Allow) if is_open || is_certain => return false,
                _ if !is_certain => {}
                Effect::End(action) if *action != Action::Log => return true,
                Effect::Reply(_) => return true,
                Effect::Challenge(challenge) if !challenge.is_met_by(&facts.request, now) => return true,
                Effect::Limit(limit) if limit.is_exceeded(&mut reader, now) => return true,
                _ => {}
            }
        }
        false
    }

    /// The rate limits that count responses to this request. It allocates only for more than two.
    pub fn pending_limits(&self, facts: &Facts<'_>, now: Timestamp) -> PendingLimits {
        self.pending_limits_with(facts, None, now)
    }

    /// [`Self::pending_limits`], with the attack scores for path traversal and template injection.
    #[doc(hidden)]
    pub fn pending_limits_with(&self, facts: &Facts<'_>, later_scores: LaterScores, now: Timestamp) -> PendingLimits {
        let mut pending_limits = PendingLimits { limits: Default::default(), arrived: now };
        readers!(facts, later_scores, now, reader, other);
        for rule in &self.rules {
            if let Effect::Limit(limit) = &rule.effect
                && limit.counts_responses()
                && rule.matches(&mut reader, &mut other, now)
            {
                limit.add_if_pending(&mut reader, &mut pending_limits);
            }
        }
        pending_limits
    }

    /// Another name for [`Self::pending_limits`].
    pub fn awaiting(&self, facts: &Facts<'_>, now: Timestamp) -> PendingLimits {
        self.pending_limits(facts, now)
    }

    /// The headers to set for the origin, or with `None` to remove, in the order in which to apply them. The decision
    /// must be one of these rules'.
    pub fn header_changes(&self, decision: &Decision) -> impl Iterator<Item = (&str, Option<&str>)> + use<'_> {
        let matched = decision.header_changes;
        let is_matched = move |index: usize| matched.get(index / 64).is_some_and(|word| word >> (index % 64) & 1 == 1);
        let changes = self.header_changes.iter().enumerate().filter(move |(index, _)| is_matched(*index));
        changes.map(|(_, change)| (&*change.name, change.value.as_deref()))
    }
}
