//! Named tokens: their form, and where a service looks them up.

use std::pin::Pin;
use std::sync::{Arc, OnceLock};

use crate::api::ApiError;
use crate::roles::Caller;

/// It lets a service tell a revoked token from a shared one, and a scanner find one that has leaked.
const PREFIX: &str = "whorl_";
const SECRET_BYTES: usize = 32;

/// The named tokens, by their [`hash_of`].
pub trait Roster: Send + Sync {
    /// `None` if the token is unknown or revoked.
    fn holder(&self, hash: &str) -> Result<Option<Caller>, ApiError>;

    /// Ends when the token no longer holds.
    fn revoked<'a>(&'a self, hash: &'a str) -> Pin<Box<dyn Future<Output = ()> + Send + 'a>>;
}

/// A hub checks its flags before it may read its data, so its roster comes later.
pub type RosterSlot = Arc<OnceLock<Arc<dyn Roster>>>;

pub fn new_token() -> String {
    let mut secret = [0; SECRET_BYTES];
    aws_lc_rs::rand::fill(&mut secret).expect("the operating system gives random numbers");
    format!("{PREFIX}{}", secret.map(|byte| format!("{byte:02x}")).concat())
}

pub fn is_named_token(token: &str) -> bool {
    token
        .strip_prefix(PREFIX)
        .is_some_and(|secret| secret.len() == 2 * SECRET_BYTES && secret.bytes().all(|digit| digit.is_ascii_hexdigit()))
}

/// A token is random and too long to guess, so a fast hash with no salt will do.
pub fn hash_of(token: &str) -> String {
    blake3::hash(token.as_bytes()).to_string()
}
