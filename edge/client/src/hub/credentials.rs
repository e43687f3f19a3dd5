//! The tokens that a client shows, and whether the hub takes them.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::{Error, Hub};
use crate::{TokenSource, Tokens, Trust};

#[derive(Clone, Copy)]
pub(super) enum Right {
    Write,
    Read,
    ReadAsAdmin,
    Admin,
}

/// What every hub lets an edge with a good token do. An older hub answers 401 to routes that it does not know.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Duty {
    Pull,
    Send,
}

/// A client's clones share them.
#[derive(Default)]
pub(super) struct Credentials {
    tokens: Mutex<Tokens>,
    source: Option<TokenSource>,
    refusals: Mutex<BTreeMap<Duty, String>>,
}

impl Credentials {
    pub(super) fn new(trust: &Trust) -> Self {
        let tokens = [&trust.write_token, &trust.read_token, &trust.admin_token].map(Clone::clone);
        Self { tokens: tokens.into(), source: trust.token_source, refusals: Mutex::default() }
    }

    pub(super) fn tokens(&self) -> Tokens {
        lock(&self.tokens).clone()
    }

    /// The admin's token stands in for the others.
    pub(super) fn token_for(&self, right: Right) -> Option<String> {
        let [write, read, admin] = self.tokens();
        match right {
            Right::Write => write.or(admin),
            Right::Read => read.or(admin),
            Right::ReadAsAdmin => admin.or(read),
            Right::Admin => admin,
        }
    }

    /// Returns those that hold from now on.
    pub(super) fn read_again(&self) -> Tokens {
        let mut tokens = lock(&self.tokens);
        if let Some(new) = self.source.and_then(|read| read()).filter(|new| *new != *tokens) {
            tracing::info!("using the new token in its file");
            *tokens = new;
            lock(&self.refusals).clear();
        }
        tokens.clone()
    }
}

impl Hub {
    /// What fails because the hub does not take this client's token.
    pub fn token_refusal(&self) -> Option<String> {
        lock(&self.credentials.refusals).values().next().cloned()
    }

    /// Logs a refused token once. Says whether that is what the error is.
    pub(crate) fn note_refusal(&self, duty: Duty, error: &Error) -> bool {
        if !error.is_unauthorized() {
            return false;
        }
        let failure = match duty {
            Duty::Pull => "rules and signals are not updated",
            Duty::Send => "events are lost",
        };
        let help = match self.credentials.source {
            Some(_) => "put a valid token in its file, which needs no restart",
            None => "restart with a valid WHORL_TOKEN or WHORL_TOKEN_FILE",
        };
        let refusal = format!("{failure}: {error}; {help}");
        if lock(&self.credentials.refusals).insert(duty, refusal.clone()).is_none() {
            tracing::error!("{refusal}");
        }
        true
    }

    pub(crate) fn note_success(&self, duty: Duty) {
        if lock(&self.credentials.refusals).remove(&duty).is_some() {
            tracing::info!("{self} takes the token again");
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
