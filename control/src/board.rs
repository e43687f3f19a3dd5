//! `POST /v1/board`: sealed notes that the edges of a fleet leave for each other. They are kept in memory only.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use axum::extract::State;
use axum::routing::post;
use axum::{Json, Router};
use whorl_client::{BoardAnswer, BoardVisit, SealedNote, new_batch_key};
use whorl_service::api::{ApiError, JsonBody};

const MAX_FLEETS: usize = 1000;
const MAX_MEMBERS: usize = 1000;
const MAX_CLAIMS: usize = 10_000;
const MAX_NAME_BYTES: usize = 64;
/// Of all boards together. A certificate's notes take under 10 KiB.
const MAX_BYTES: usize = 128 << 20;
/// What a note takes beside its sealed text.
const NOTE_OVERHEAD_BYTES: usize = 256;
const MAX_ANSWER_BYTES: usize = 1 << 20;
/// Edges visit each second.
const MEMBER_GONE_AFTER: Duration = Duration::from_secs(10);
const BOARD_GONE_AFTER: Duration = Duration::from_secs(600);
/// Time enough for the winner to post that its order has begun.
const CLAIM_LIFETIME: Duration = Duration::from_secs(30);
/// A new board grants no claim until the edges have had time to post what they have.
const FILLING_TIME: Duration = Duration::from_secs(3);

type Boards = Arc<Mutex<HashMap<String, Board>>>;

struct Board {
    id: String,
    opened: Instant,
    visited: Instant,
    notes: BTreeMap<u64, SealedNote>,
    positions: HashMap<String, u64>,
    newest: u64,
    bytes: usize,
    /// When each was heard, and how far it had read.
    members: HashMap<String, (Instant, u64)>,
    /// When each was granted, and to which member.
    claims: HashMap<String, (Instant, String)>,
}

pub(crate) fn routes() -> Router {
    Router::new().route("/v1/board", post(exchange)).with_state(Boards::default())
}

async fn exchange(
    State(boards): State<Boards>,
    JsonBody(visit): JsonBody<BoardVisit>,
) -> Result<Json<BoardAnswer>, ApiError> {
    let keys = visit.notes.iter().map(|note| &note.key);
    if keys.chain([&visit.fleet, &visit.member]).chain(&visit.claim).any(|name| name.len() > MAX_NAME_BYTES) {
        return Err(ApiError::parameter("body", format!("a name or a key may have {MAX_NAME_BYTES} bytes")));
    }
    let mut boards = boards.lock().unwrap_or_else(PoisonError::into_inner);
    boards.retain(|_, board| board.visited.elapsed() < BOARD_GONE_AFTER);
    let bytes = boards.values().map(|board| board.bytes).chain(visit.notes.iter().map(size_of_note)).sum::<usize>();
    if bytes > MAX_BYTES {
        // Its edges post again what they still use, and the notes on sites that are long gone stay away.
        boards.retain(|fleet, board| *fleet != visit.fleet || board.opened.elapsed() < BOARD_GONE_AFTER);
        return Err(ApiError::TooLarge(format!("a hub keeps {MAX_BYTES} bytes of notes")));
    } else if boards.len() >= MAX_FLEETS && !boards.contains_key(&visit.fleet) {
        return Err(ApiError::TooLarge(format!("a hub keeps boards for {MAX_FLEETS} fleets")));
    }
    boards.entry(visit.fleet.clone()).or_insert_with(Board::new).answer(visit).map(Json)
}

impl Board {
    fn new() -> Self {
        Self {
            id: new_batch_key(),
            opened: Instant::now(),
            visited: Instant::now(),
            notes: BTreeMap::new(),
            positions: HashMap::new(),
            newest: 0,
            bytes: 0,
            members: HashMap::new(),
            claims: HashMap::new(),
        }
    }

    fn answer(&mut self, visit: BoardVisit) -> Result<BoardAnswer, ApiError> {
        self.visited = Instant::now();
        self.members.retain(|member, (heard, _)| *member != visit.member && heard.elapsed() < MEMBER_GONE_AFTER);
        if self.members.len() >= MAX_MEMBERS {
            return Err(ApiError::TooLarge(format!("a fleet may have {MAX_MEMBERS} edges")));
        }
        visit.notes.into_iter().for_each(|note| self.post(note));
        let read = if visit.board == self.id { visit.read.min(self.newest) } else { 0 };
        let mut answer = BoardAnswer {
            board: self.id.clone(),
            read,
            read_by_all: self.members.values().map(|(_, read)| *read).min().unwrap_or(self.newest),
            is_granted: visit.claim.is_some_and(|key| self.grant(key, &visit.member)),
            is_only_member: self.members.is_empty(),
            ..BoardAnswer::default()
        };
        self.members.insert(visit.member, (self.visited, read));
        let mut bytes = 0;
        for (position, note) in self.notes.range(read + 1..) {
            if bytes >= MAX_ANSWER_BYTES {
                answer.has_more = true;
                break;
            }
            bytes += size_of_note(note);
            answer.notes.push(note.clone());
            answer.read = *position;
        }
        Ok(answer)
    }

    fn post(&mut self, note: SealedNote) {
        self.newest += 1;
        let replaced = self.positions.insert(note.key.clone(), self.newest).and_then(|old| self.notes.remove(&old));
        self.bytes += size_of_note(&note);
        self.bytes -= replaced.as_ref().map_or(0, size_of_note);
        self.notes.insert(self.newest, note);
    }

    fn grant(&mut self, key: String, member: &str) -> bool {
        self.claims.retain(|_, (granted, _)| granted.elapsed() < CLAIM_LIFETIME);
        let is_free = self.claims.get(&key).map_or(self.claims.len() < MAX_CLAIMS, |(_, holder)| holder == member);
        let is_granted = is_free && self.opened.elapsed() >= FILLING_TIME;
        if is_granted {
            self.claims.insert(key, (Instant::now(), member.into()));
        }
        is_granted
    }
}

fn size_of_note(note: &SealedNote) -> usize {
    note.sealed.len() + NOTE_OVERHEAD_BYTES
}
