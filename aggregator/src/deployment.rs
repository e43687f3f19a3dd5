//! The record that makes all of a deployment's processes hash alike: a file for `whorl up`, a topic for the services.

use serde::{Deserialize, Serialize};
use whorl_schemas::wire::{Format, WireError, decode};

use whorl_aggregator_core::{HashKey, KeyId};

const RECORD: Format = Format { name: "a hash key record", magic: *b"\xf7WKY", version: 1 };
const DEPLOYMENT: u8 = 1;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Deployment {
    /// Tells one deployment's checkpoints from another's, even if both have the same key.
    pub(crate) id: u64,
    pub(crate) key_id: KeyId,
    /// A key that was made here. One that the operator gives is never stored.
    secret: Option<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum KeyError {
    #[error(
        "the data was hashed with the key {stored}, and --hash-key is the key {given}; their counts cannot be mixed"
    )]
    Different { stored: KeyId, given: KeyId },
    #[error("the data was hashed with a key from --hash-key ({0}); give the same one")]
    NotGiven(KeyId),
    #[error("the stored hash key cannot be read: {0}")]
    Unreadable(#[from] WireError),
}

impl Deployment {
    pub(crate) fn new(given: Option<&str>) -> Self {
        let made = format!("{:016x}{:016x}", random(), random());
        let key_id = HashKey::new(given.unwrap_or(&made)).id();
        Self { id: random(), key_id, secret: given.is_none().then_some(made) }
    }

    pub(crate) fn key(&self, given: Option<&str>) -> Result<HashKey, KeyError> {
        let key = HashKey::new(given.or(self.secret.as_deref()).ok_or(KeyError::NotGiven(self.key_id))?);
        if key.id() == self.key_id {
            Ok(key)
        } else {
            Err(KeyError::Different { stored: self.key_id, given: key.id() })
        }
    }

    pub(crate) fn encode(&self) -> Vec<u8> {
        let mut message = RECORD.begin();
        message.push(DEPLOYMENT, self);
        message.finish()
    }

    pub(crate) fn decode(bytes: &[u8]) -> Result<Self, KeyError> {
        match RECORD.open(bytes)?.next().transpose()? {
            Some((DEPLOYMENT, record)) => Ok(decode(record)?),
            _ => Err(WireError::Damaged.into()),
        }
    }
}

/// 64 bits that nobody can guess.
pub(crate) fn random() -> u64 {
    getrandom::u64().expect("the operating system gives random numbers")
}
