//! What edges behind one name tell each other, by sealed notes on their hubs' boards.
//!
//! Each edge posts what it has that is newer than the board's replica, and takes what is newer than its own. So a hub needs
//! no disk: after its restart, the edges fill its board again.

use std::collections::HashMap;
use std::sync::Mutex;
use std::thread;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use whorl_client::{Board, Error, News};
use whorl_schemas::Timestamp;

use super::challenges::Proof;
use super::folder::Issued;
use super::limits::Attempts;
use super::managed::Version;
use super::{Acme, Managed, lock};

const INTERVAL: Duration = Duration::from_secs(1);
/// A hub that refuses is an older one, or wants a token. Neither changes soon.
const PAUSE_AFTER_REFUSAL: Duration = Duration::from_secs(30);
/// A hub that is silent for less than this may only be starting.
const HUB_PATIENCE: Duration = Duration::from_secs(30);
/// How long a validation waits for the other edges to read its proofs.
const READING_PATIENCE: Duration = Duration::from_secs(15);
const READING_POLL: Duration = Duration::from_millis(200);
/// Time enough for edges that start together to meet.
const MEETING_TIME: Duration = Duration::from_secs(5);
const MAX_NOTES_AT_ONCE: usize = 32;
const MAX_EXCHANGES_AT_ONCE: usize = 200;

pub(super) struct Fleet {
    links: Vec<Mutex<Link>>,
    /// For each hub, until when it counts as there.
    present_until: Mutex<Vec<Instant>>,
}

struct Link {
    board: Board,
    /// What the board has, by id. A reload may come to want any of it.
    replicas: HashMap<String, Replica>,
    was_refused: bool,
    /// Since when the hub has heard no other edge with this secret.
    only_member_since: Option<Instant>,
    has_told_of_that: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Note {
    Replica(Replica),
    Proofs(Vec<Proof>),
}

#[derive(Serialize, Deserialize)]
struct Replica {
    id: String,
    not_before: Timestamp,
    pem: Option<String>,
    attempts: Attempts,
}

impl Fleet {
    pub(super) fn new(boards: Vec<Board>) -> Self {
        let present_until = vec![Instant::now() + HUB_PATIENCE; boards.len()].into();
        let link = |board| {
            Mutex::new(Link {
                board,
                replicas: HashMap::new(),
                was_refused: false,
                only_member_since: None,
                has_told_of_that: false,
            })
        };
        Self { links: boards.into_iter().map(link).collect(), present_until }
    }

    pub(super) fn begin(&self) {
        lock(&self.present_until).fill(Instant::now() + HUB_PATIENCE);
    }

    pub(super) fn hubs(&self) -> usize {
        self.links.len()
    }

    pub(super) fn is_alone(&self) -> bool {
        lock(&self.present_until).iter().all(|until| *until <= Instant::now())
    }

    /// An order does not wait for the others. [`Self::keep_up`] finds out when they are back.
    fn present_hubs(&self) -> impl Iterator<Item = usize> {
        (0..self.hubs()).filter(|hub| lock(&self.present_until)[*hub] > Instant::now())
    }

    /// Returns the pause before the next call.
    pub(super) fn keep_up(&self, acme: &Acme, hub: usize) -> Duration {
        match self.exchange(acme, hub, Vec::new(), None) {
            Err(Error::Refused { .. }) => PAUSE_AFTER_REFUSAL,
            _ => INTERVAL,
        }
    }

    /// Whether this edge may order. If so, it now has all that the others have posted.
    pub(super) fn claim(&self, acme: &Acme, managed: &Managed) -> bool {
        let mut is_granted = false;
        for hub in self.present_hubs() {
            match self.exchange(acme, hub, Vec::new(), Some(&managed.id)) {
                Ok(news) if news.is_granted => is_granted = true,
                Ok(_) => return false,
                Err(_) => {}
            }
        }
        is_granted || self.is_alone()
    }

    /// Returns once every edge that the hubs hear from has the proofs.
    pub(super) fn announce(&self, acme: &Acme, managed: &Managed, proofs: &[Proof]) {
        let note = (format!("proofs {}", managed.id), Note::Proofs(proofs.to_vec()));
        let post = |hub| Some((hub, self.exchange(acme, hub, vec![&note], None).ok()?.read));
        let posted: Vec<_> = self.present_hubs().filter_map(post).collect();
        let deadline = Instant::now() + READING_PATIENCE;
        for (hub, position) in posted {
            let is_unread = || self.exchange(acme, hub, Vec::new(), None).is_ok_and(|it| it.read_by_all < position);
            while Instant::now() < deadline && is_unread() {
                thread::sleep(READING_POLL);
            }
        }
    }

    fn exchange(
        &self,
        acme: &Acme,
        hub: usize,
        notes: Vec<&(String, Note)>,
        claim: Option<&str>,
    ) -> Result<News, Error> {
        let mut link = lock(&self.links[hub]);
        let outcome = link.catch_up(acme, &notes, claim);
        match &outcome {
            Ok(news) => {
                link.was_refused = false;
                link.note_members(news);
                lock(&self.present_until)[hub] = Instant::now() + HUB_PATIENCE;
            }
            Err(error @ Error::Refused { .. }) => {
                if !std::mem::replace(&mut link.was_refused, true) {
                    // An older hub takes an unknown route for an admin's, and asks for that token.
                    let cause = if error.is_unauthorized() {
                        format!("{hub} may be an older Whorl, or want another token", hub = link.board.hub())
                    } else {
                        format!("{error}; the hub may be an older Whorl")
                    };
                    tracing::warn!("ACME: this edge gets its certificates by itself: {cause}");
                }
                lock(&self.present_until)[hub] = Instant::now();
            }
            // The threads that pull from the hub say that it is away.
            Err(error) => tracing::debug!("{error}"),
        }
        outcome
    }
}

impl Link {
    fn note_members(&mut self, news: &News) {
        self.only_member_since = news.is_only_member.then(|| self.only_member_since.unwrap_or_else(Instant::now));
        let hub = self.board.hub();
        match self.only_member_since {
            Some(since) if since.elapsed() >= MEETING_TIME && !self.has_told_of_that => {
                tracing::info!("ACME: certificates are not shared: no other edge at {hub} has this --challenge-secret");
                self.has_told_of_that = true;
            }
            None if self.has_told_of_that => {
                tracing::info!("ACME: certificates are now shared with another edge at {hub}");
                self.has_told_of_that = false;
            }
            _ => {}
        }
    }

    /// Goes on until neither side has more. The last exchange tells the hub that this edge has read it all.
    fn catch_up(&mut self, acme: &Acme, notes: &[&(String, Note)], claim: Option<&str>) -> Result<News, Error> {
        let (mut news, mut incoming) = self.board.exchange(notes.iter().copied(), claim)?;
        for _ in 0..MAX_EXCHANGES_AT_ONCE {
            if news.is_new_board {
                self.replicas.clear();
            }
            for note in incoming {
                match note {
                    Note::Replica(replica) => drop(self.replicas.insert(replica.id.clone(), replica)),
                    Note::Proofs(proofs) => acme.challenges.add(&proofs),
                }
            }
            let outgoing = if news.has_more { Vec::new() } else { self.reconcile(acme) };
            if outgoing.is_empty() && !news.has_notes {
                return Ok(news);
            }
            (news, incoming) = self.board.exchange(outgoing.iter(), claim)?;
        }
        Ok(News { is_granted: false, ..news })
    }

    /// Takes what is newer on the board, and returns what is newer here.
    fn reconcile(&self, acme: &Acme) -> Vec<(String, Note)> {
        let mut outgoing = Vec::new();
        for managed in acme.wanted.load_full().iter() {
            let own = managed.state().version();
            match self.replicas.get(&managed.id) {
                Some(replica) if replica.version() > own => replica.apply_to(managed, own),
                replica
                    if own > replica.map(Replica::version).unwrap_or_default()
                        && outgoing.len() < MAX_NOTES_AT_ONCE =>
                {
                    outgoing.push((managed.id.clone(), Note::Replica(Replica::of(managed))));
                }
                _ => {}
            }
        }
        outgoing
    }
}

impl Replica {
    fn of(managed: &Managed) -> Self {
        let state = managed.state();
        Self {
            id: managed.id.clone(),
            not_before: state.version().0,
            pem: state.issued.as_ref().map(|issued| issued.pem.to_string()),
            attempts: state.record.attempts.clone(),
        }
    }

    fn version(&self) -> Version {
        (self.not_before, self.attempts.changed)
    }

    fn apply_to(&self, managed: &Managed, (own_not_before, _): Version) {
        match self.pem.as_deref().filter(|_| self.not_before > own_not_before).map(Issued::from_pem) {
            Some(Ok(issued)) => {
                managed.install(issued, true, |attempts| *attempts = self.attempts.clone());
                tracing::info!("ACME: another edge got a certificate for {}", managed.names.join(", "));
            }
            Some(Err(flaw)) => tracing::debug!("ACME: in another edge's note, {flaw}"),
            None => drop(managed.change(|record| record.attempts = self.attempts.clone())),
        }
    }
}
