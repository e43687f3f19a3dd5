//! A board at the hub, on which edges that share a secret leave notes for each other. The hub cannot read or forge them.

use std::time::Duration;

use aws_lc_rs::aead::{AES_256_GCM, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Error, Hub, new_batch_key};

const TIMEOUT: Duration = Duration::from_secs(5);

/// The body of `POST /v1/board`.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct BoardVisit {
    /// The same for edges with the same secret.
    pub fleet: String,
    /// New with each process.
    pub member: String,
    /// The board that `read` is a position on.
    pub board: String,
    pub read: u64,
    /// Each replaces the one with its key.
    pub notes: Vec<SealedNote>,
    /// A key that no other member is to be granted for a while.
    pub claim: Option<String>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct BoardAnswer {
    /// New whenever the hub has forgotten the notes.
    pub board: String,
    /// The next ones after the visit's `read`, oldest first.
    pub notes: Vec<SealedNote>,
    pub read: u64,
    pub has_more: bool,
    /// How far all other members that were heard lately have read.
    pub read_by_all: u64,
    pub is_granted: bool,
    /// No other member was heard lately.
    pub is_only_member: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct SealedNote {
    pub key: String,
    /// In base64: a nonce, and the note under AES-256-GCM.
    pub sealed: String,
}

/// One edge's side of one hub's board.
pub struct Board {
    hub: Hub,
    cipher: LessSafeKey,
    naming_key: [u8; 32],
    member: String,
    board: String,
    read: u64,
}

pub struct News {
    /// The notes that were read before are gone.
    pub is_new_board: bool,
    /// Also if none of them could be opened.
    pub has_notes: bool,
    pub has_more: bool,
    pub is_granted: bool,
    pub is_only_member: bool,
    pub read: u64,
    pub read_by_all: u64,
}

impl Board {
    /// One for each of the hub's addresses. All edges have them in the same order, so two that make a claim together
    /// meet at the first.
    pub fn at_each(hub: &Hub, secret: &str) -> Vec<Self> {
        let mut hubs: Vec<_> = hub.each().collect();
        hubs.sort_by(|one, other| one.shown.cmp(&other.shown));
        let sealing_key = blake3::derive_key("whorl board 1: sealing", secret.as_bytes());
        let board = |hub| Self {
            hub,
            cipher: LessSafeKey::new(UnboundKey::new(&AES_256_GCM, &sealing_key).expect("the key has 32 bytes")),
            naming_key: blake3::derive_key("whorl board 1: naming", secret.as_bytes()),
            member: new_batch_key(),
            board: String::new(),
            read: 0,
        };
        hubs.into_iter().map(board).collect()
    }

    pub fn hub(&self) -> &Hub {
        &self.hub
    }

    /// Posts notes under their keys, and returns the next unread ones. Those include this edge's own.
    pub fn exchange<'a, T: Serialize + DeserializeOwned + 'a>(
        &mut self,
        notes: impl Iterator<Item = &'a (String, T)>,
        claim: Option<&str>,
    ) -> Result<(News, Vec<T>), Error> {
        let visit = BoardVisit {
            fleet: self.hidden(""),
            member: self.member.clone(),
            board: self.board.clone(),
            read: self.read,
            notes: notes.filter_map(|(key, note)| self.seal(key, note)).collect(),
            claim: claim.map(|key| self.hidden(key)),
        };
        let visit = serde_json::to_vec(&visit).unwrap_or_default();
        let answer: BoardAnswer = self.hub.json(|| self.hub.post_json("/v1/board", &visit, TIMEOUT))?;
        let news = News {
            is_new_board: answer.board != self.board,
            has_notes: !answer.notes.is_empty(),
            has_more: answer.has_more,
            is_granted: answer.is_granted,
            is_only_member: answer.is_only_member,
            read: answer.read,
            read_by_all: answer.read_by_all,
        };
        self.board = answer.board;
        self.read = answer.read;
        Ok((news, answer.notes.iter().filter_map(|note| self.open(note)).collect()))
    }

    fn hidden(&self, key: &str) -> String {
        blake3::keyed_hash(&self.naming_key, key.as_bytes()).to_hex()[..32].into()
    }

    fn seal(&self, key: &str, note: &impl Serialize) -> Option<SealedNote> {
        let key = self.hidden(key);
        let mut nonce = [0; NONCE_LEN];
        getrandom::fill(&mut nonce).ok()?;
        let mut bytes = serde_json::to_vec(note).ok()?;
        self.cipher.seal_in_place_append_tag(Nonce::assume_unique_for_key(nonce), Aad::from(&key), &mut bytes).ok()?;
        Some(SealedNote { key, sealed: BASE64_STANDARD.encode([&nonce[..], &bytes].concat()) })
    }

    fn open<T: DeserializeOwned>(&self, note: &SealedNote) -> Option<T> {
        let mut bytes = BASE64_STANDARD.decode(&note.sealed).ok()?;
        let (nonce, sealed) = bytes.split_first_chunk_mut()?;
        let opened = self.cipher.open_in_place(Nonce::assume_unique_for_key(*nonce), Aad::from(&note.key), sealed);
        serde_json::from_slice(opened.ok()?).ok()
    }
}
