//! A hub's side: who its rankers are, and the questions that wait for them.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender};
use foldhash::HashSet;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;
use whorl_aggregator_core::{Load, Split, Survey, Traffic};
use whorl_schemas::Ja4;
use whorl_schemas::span::Minute;
use whorl_schemas::wire::WireError;
use whorl_service::api::ApiError;
use whorl_service::clock;

use super::assignment::Owners;
use super::protocol::{self, Answer, Assignment, Heartbeat, Numbered, Poll, Question, Terms};
use crate::deployment::random;
use crate::lock;
use crate::merger::POLL;

/// A ranker that is silent for this long has died, and others get its shards.
const SILENCE: Duration = Duration::from_secs(5);
/// After a start, all rankers are heard before any is given work. Otherwise the first would replay every shard.
const ROLL_CALL: Duration = Duration::from_millis(1500);
/// Short, so that a ranker soon notices that it is to stop.
const LONG_POLL: Duration = Duration::from_secs(1);
/// Enough for all rows of a shard.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(60);

/// Why the shards cannot all be asked.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Missing {
    #[error("no combiner has started yet")]
    Combiner,
    #[error("no ranker is running: start `whorl rank`, or this hub without --rankers")]
    Rankers,
    #[error("shard {shard} is not ready at the ranker {ranker}")]
    NotReady { shard: u32, ranker: String },
    #[error("the ranker of shard {0} did not answer")]
    Answer(u32),
    #[error("a shard no longer has that minute")]
    Expired,
}

impl From<Missing> for ApiError {
    fn from(missing: Missing) -> Self {
        Self::Unavailable(missing.to_string())
    }
}

pub struct Rankers {
    group: Mutex<Group>,
    stop: CancellationToken,
}

#[derive(Default)]
struct Group {
    terms: Option<Terms>,
    members: BTreeMap<String, Member>,
    /// When the first of the present members was heard.
    formed: Option<Instant>,
    owners: Owners,
    trouble: Option<Missing>,
}

struct Member {
    heartbeat: Heartbeat,
    heard: Instant,
    mailboxes: BTreeMap<u32, Mailbox>,
}

/// One ranker's questions about one shard. Each asker has only one there. Dropping a question's sender fails it.
#[derive(Default)]
struct Mailbox {
    waiting: VecDeque<(Numbered<Question>, Sender<Answer>)>,
    handed_over: Option<Numbered<Sender<Answer>>>,
    arrival: Arc<Notify>,
}

/// What rankers call.
impl Rankers {
    pub fn new(stop: CancellationToken) -> Self {
        Self { group: Mutex::default(), stop }
    }

    pub fn heartbeat(&self, body: &[u8]) -> Result<Vec<u8>, WireError> {
        let heartbeat: Heartbeat = protocol::decode(body)?;
        let mut group = self.group();
        let is_formed = group.formed.get_or_insert_with(Instant::now).elapsed() > ROLL_CALL;
        let known = group.members.remove(&heartbeat.ranker);
        if known.is_none() {
            tracing::info!("the ranker {:?} has joined", heartbeat.ranker);
        }
        let mut mailboxes = known.map(|member| member.mailboxes).unwrap_or_default();
        mailboxes.retain(|shard, _| heartbeat.ready.contains(shard));
        let member = Member { heartbeat: heartbeat.clone(), heard: Instant::now(), mailboxes };
        group.members.insert(heartbeat.ranker.clone(), member);
        let assignment = group.terms.filter(|_| is_formed).map(|terms| {
            group.owners = group.owners.reassigned(terms.sharding.count(), &group.heartbeats());
            let shards = group.owners.shards_for(&heartbeat, &group.heartbeats());
            Assignment { terms, now: terms.pinned.unwrap_or_else(clock::believed), shards }
        });
        Ok(protocol::encode(&assignment))
    }

    /// Takes an answer, if there is one, and waits a little for the next question.
    pub async fn poll(&self, body: impl AsRef<[u8]>) -> Result<Vec<u8>, WireError> {
        let Poll { ranker, shard, answer } = protocol::decode(body.as_ref())?;
        drop(body);
        let arrival = self.group().mailbox(&ranker, shard).map(|mailbox| {
            // Without its answer, the question has been lost on the way.
            if let Some(((asked, asker), (answered, answer))) = mailbox.handed_over.take().zip(answer) {
                _ = (asked == answered).then(|| asker.send(answer));
            }
            Arc::clone(&mailbox.arrival)
        });
        // A ranker polls as soon as it is ready, and may be ahead of the heartbeat that says so.
        let wait = if arrival.is_some() { LONG_POLL } else { POLL };
        let arrival = arrival.unwrap_or_default();
        let next = async {
            loop {
                let arrived = arrival.notified();
                if let Some(question) = self.group().mailbox(&ranker, shard).and_then(Mailbox::hand_over) {
                    return question;
                }
                arrived.await;
            }
        };
        Ok(protocol::encode(&tokio::time::timeout(wait, next).await.ok()))
    }
}

/// What the hub asks.
impl Rankers {
    pub(crate) fn set_terms(&self, terms: Terms) {
        self.group().terms = Some(terms);
    }

    /// Why no generation has been made for a while.
    pub fn trouble(&self) -> Option<Missing> {
        self.group().trouble.clone()
    }

    pub(super) fn set_trouble(&self, trouble: Option<Missing>) {
        let mut group = self.group();
        match (&group.trouble, &trouble) {
            (None, Some(missing)) => tracing::warn!("no generation can be made: {missing}"),
            (Some(_), None) => tracing::info!("every shard is there"),
            _ => {}
        }
        group.trouble = trouble;
    }

    /// The terms, if every shard has a ranker that is ready.
    pub(super) fn check(&self) -> Result<Terms, Missing> {
        let group = self.group();
        group.all_answering().and(group.terms.ok_or(Missing::Combiner))
    }

    pub(crate) fn loads_of(&self, ja4: Ja4) -> Result<BTreeMap<Minute, Load>, Missing> {
        let pick = |answer| if let Answer::Loads(loads) = answer { Some(loads) } else { None };
        Ok(self.gather(|| Question::Loads(ja4), pick)?.into_iter().flatten().collect())
    }

    pub(crate) fn traffic(&self, minute: Minute) -> Result<Traffic, Missing> {
        let pick = |answer| if let Answer::Traffic(traffic) = answer { Some(traffic) } else { None };
        let parts: Option<Vec<_>> = self.gather(|| Question::Traffic(minute), pick)?.into_iter().collect();
        Ok(parts.ok_or(Missing::Expired)?.concat())
    }

    pub(crate) fn survey(&self, split: Split, among: Option<&HashSet<Ja4>>) -> Result<Survey, Missing> {
        let question = || Question::Survey { split, among: among.map(|among| among.iter().copied().collect()) };
        let pick = |answer| if let Answer::Survey(survey) = answer { Some(survey) } else { None };
        Ok(self.gather(question, pick)?.into_iter().fold(Survey::default(), Survey::and))
    }

    fn gather<T>(&self, question: impl Fn() -> Question, pick: fn(Answer) -> Option<T>) -> Result<Vec<T>, Missing> {
        let answers = (0..).zip(self.ask(|_| question())?);
        answers.map(|(shard, answer)| answer.and_then(|(_, it)| pick(it)).ok_or(Missing::Answer(shard))).collect()
    }

    /// Asks all shards at once, and gives their answers in order, with `None` for one that did not come.
    pub(super) fn ask(&self, question: impl Fn(u32) -> Question) -> Result<Vec<Option<Numbered<Answer>>>, Missing> {
        let mut group = self.group();
        let mut asked = Vec::new();
        for (shard, ranker) in (0..).zip(group.all_answering()?) {
            let number = random();
            let (sender, answer) = crossbeam_channel::bounded(1);
            if let Some(mailbox) = group.mailbox(&ranker, shard) {
                mailbox.waiting.push_back(((number, question(shard)), sender));
                mailbox.arrival.notify_waiters();
            }
            asked.push((number, answer));
        }
        drop(group);
        let deadline = Instant::now() + ANSWER_TIMEOUT;
        Ok(asked.into_iter().map(|(number, answer)| Some((number, self.wait_for(&answer, deadline)?))).collect())
    }

    fn wait_for(&self, answer: &Receiver<Answer>, deadline: Instant) -> Option<Answer> {
        loop {
            match answer.recv_timeout(POLL) {
                // A look at the group fails the questions of a ranker that has died.
                Err(RecvTimeoutError::Timeout) if Instant::now() < deadline && !self.stop.is_cancelled() => {
                    drop(self.group());
                }
                outcome => return outcome.ok(),
            }
        }
    }

    /// Without those who have died.
    fn group(&self) -> MutexGuard<'_, Group> {
        let mut group = lock(&self.group);
        for (name, member) in group.members.extract_if(.., |_, member| member.heard.elapsed() > SILENCE) {
            if member.heartbeat.is_leaving {
                tracing::info!("the ranker {name:?} has left");
            } else {
                tracing::warn!("the ranker {name:?} has been silent for {SILENCE:?}, so others get its shards");
            }
        }
        group.formed = group.formed.filter(|_| !group.members.is_empty());
        group
    }
}

impl Group {
    fn heartbeats(&self) -> Vec<&Heartbeat> {
        self.members.values().map(|member| &member.heartbeat).collect()
    }

    /// The name of each shard's ranker.
    fn all_answering(&self) -> Result<Vec<String>, Missing> {
        let count = self.terms.ok_or(Missing::Combiner)?.sharding.count();
        let heartbeats = self.heartbeats();
        let missing = |shard| match self.owners.owner(shard).filter(|_| !heartbeats.is_empty()) {
            Some(ranker) => Missing::NotReady { shard, ranker: ranker.into() },
            None => Missing::Rankers,
        };
        let name = |shard| self.owners.answering(shard, &heartbeats).map(|it| it.ranker.clone());
        (0..count).map(|shard| name(shard).ok_or_else(|| missing(shard))).collect()
    }

    fn mailbox(&mut self, ranker: &str, shard: u32) -> Option<&mut Mailbox> {
        let member = self.members.get_mut(ranker).filter(|member| member.heartbeat.ready.contains(&shard))?;
        Some(member.mailboxes.entry(shard).or_default())
    }
}

impl Mailbox {
    fn hand_over(&mut self) -> Option<Numbered<Question>> {
        let (question, asker) = self.waiting.pop_front()?;
        self.handed_over = Some((question.0, asker));
        Some(question)
    }
}
