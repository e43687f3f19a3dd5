//! The signatures that have been used, so that none is used twice.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};
use std::hash::{BuildHasher, RandomState};
use std::sync::{Mutex, MutexGuard, PoisonError};

use whorl_schemas::{Request, Timestamp};

use crate::Valid;

/// About 4 MB for each signer. Only valid signatures are remembered, so nobody else can fill it.
const CAPACITY: usize = 100_000;

pub struct Nonces {
    by_signer: Mutex<HashMap<String, Used>>,
    hasher: RandomState,
    capacity: usize,
}

/// One signer's. When it is full it forgets the oldest, and from then on refuses all that are as old.
#[derive(Default)]
struct Used {
    /// The client that may use each again, if any may.
    holders: HashMap<u64, Option<u64>>,
    by_age: BinaryHeap<Reverse<(Timestamp, u64)>>,
    forgotten_until: Option<Timestamp>,
}

/// What one request uses up.
struct Use {
    id: u64,
    holder: Option<u64>,
}

impl Default for Nonces {
    fn default() -> Self {
        Self::with_capacity(CAPACITY)
    }
}

impl Nonces {
    /// It remembers this many for each signer.
    pub fn with_capacity(capacity: usize) -> Self {
        Self { by_signer: Mutex::default(), hasher: RandomState::new(), capacity }
    }

    /// Whether [`Self::spend`] would succeed. It changes nothing.
    pub fn are_unspent(&self, request: &Request<'_>, signatures: &[Valid<'_>]) -> bool {
        self.admits(&self.lock(), request, signatures)
    }

    /// False for a replay. All signatures are spent, or a copy of the request could come again with one of them left off.
    pub fn spend(&self, request: &Request<'_>, signatures: &[Valid<'_>]) -> bool {
        let mut by_signer = self.lock();
        if !self.admits(&by_signer, request, signatures) {
            return false;
        }
        for signature in signatures {
            let used = by_signer.entry(signature.signer.name.clone()).or_default();
            for it in self.uses(request, signature) {
                used.remember(it, signature.created, self.capacity);
            }
        }
        true
    }

    fn admits(&self, by_signer: &HashMap<String, Used>, request: &Request<'_>, signatures: &[Valid<'_>]) -> bool {
        signatures.iter().all(|signature| {
            let Some(used) = by_signer.get(&signature.signer.name) else { return true };
            self.uses(request, signature).iter().all(|it| used.admits(it, signature.created))
        })
    }

    /// With no nonce, a bot's honest requests within one second may all have the same signature. So that signature
    /// belongs to the first address that shows it, and is good once for each target.
    fn uses(&self, request: &Request<'_>, signature: &Valid<'_>) -> Vec<Use> {
        if let Some(nonce) = &signature.nonce {
            return vec![Use { id: self.hasher.hash_one(nonce), holder: None }];
        }
        let target = (request.method, request.path, request.query);
        vec![
            Use { id: self.hasher.hash_one(&signature.base), holder: Some(self.hasher.hash_one(request.ip)) },
            Use { id: self.hasher.hash_one((&signature.base, target)), holder: None },
        ]
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<String, Used>> {
        self.by_signer.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Used {
    fn admits(&self, wanted: &Use, created: Timestamp) -> bool {
        let is_free = self.holders.get(&wanted.id).is_none_or(|holder| holder.is_some() && *holder == wanted.holder);
        is_free && self.forgotten_until < Some(created)
    }

    fn remember(&mut self, new: Use, created: Timestamp, capacity: usize) {
        if self.holders.insert(new.id, new.holder).is_none() {
            self.by_age.push(Reverse((created, new.id)));
        }
        if self.by_age.len() > capacity
            && let Some(Reverse((created, id))) = self.by_age.pop()
        {
            self.holders.remove(&id);
            self.forgotten_until = self.forgotten_until.max(Some(created));
        }
    }
}
