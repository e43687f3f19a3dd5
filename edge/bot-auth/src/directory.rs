//! A key directory: where a bot publishes its keys, and what it holds.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::{Host, Url};

use crate::key::{Jwk, Key};

const WELL_KNOWN_PATH: &str = "/.well-known/http-message-signatures-directory";

#[derive(Debug, thiserror::Error)]
pub enum DirectoryError {
    #[error("{0:?} is not an https URL")]
    Url(String),
    #[error("it is past the limit of {} bytes", KeySet::MAX_BYTES)]
    TooLarge,
    #[error("it is not JSON: {0}")]
    Json(#[from] serde_json::Error),
    #[error("it is not a key directory: expected {{\"keys\": [...]}}, or one JSON Web Key")]
    Layout,
    #[error("its {0} keys are past the limit of {limit}", limit = KeySet::MAX_KEYS)]
    TooManyKeys(usize),
    #[error("key {number} cannot be used: {cause}")]
    Key { number: usize, cause: String },
}

/// What to do about a key that is malformed, or of an unknown kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UnusableKeys {
    /// For a file that its owner can mend.
    Refuse,
    /// For someone else's directory. It is still refused if no key is left.
    Skip,
}

/// The URL of a directory. An origin stands for the well-known path there.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct DirectoryUrl(Url);

impl DirectoryUrl {
    pub fn as_str(&self) -> &str {
        self.0.as_str()
    }

    pub fn host(&self) -> &str {
        self.0.host_str().unwrap_or_default()
    }

    /// A query does not make another directory.
    pub(crate) fn is_same(&self, other: &Self) -> bool {
        self.0.origin() == other.0.origin() && self.0.path() == other.0.path()
    }
}

impl FromStr for DirectoryUrl {
    type Err = DirectoryError;

    /// Only TLS ties the keys to their owner, so plain HTTP is for this machine alone.
    fn from_str(text: &str) -> Result<Self, DirectoryError> {
        let refusal = || DirectoryError::Url(text.into());
        let mut url = Url::parse(text).map_err(|_| refusal())?;
        let is_local = match url.host().ok_or_else(refusal)? {
            Host::Domain(name) => name == "localhost",
            Host::Ipv4(ip) => ip.is_loopback(),
            Host::Ipv6(ip) => ip.is_loopback(),
        };
        if !(url.scheme() == "https" || url.scheme() == "http" && is_local) {
            return Err(refusal());
        }
        if url.path() == "/" {
            url.set_path(WELL_KNOWN_PATH);
        }
        Ok(Self(url))
    }
}

impl TryFrom<String> for DirectoryUrl {
    type Error = DirectoryError;

    fn try_from(text: String) -> Result<Self, DirectoryError> {
        text.parse()
    }
}

impl From<DirectoryUrl> for String {
    fn from(url: DirectoryUrl) -> Self {
        url.0.into()
    }
}

impl fmt::Display for DirectoryUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// The keys of a directory. It serializes to a list of JSON Web Keys, and passes over those that it cannot read back.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "Vec<Value>", into = "Vec<Jwk>")]
pub struct KeySet(Vec<Key>);

impl KeySet {
    pub const MAX_BYTES: usize = 64 << 10;
    const MAX_KEYS: usize = 64;

    /// An empty directory is valid: that is how a bot withdraws its last key.
    pub fn from_json(json: &str, unusable: UnusableKeys) -> Result<Self, DirectoryError> {
        if json.len() > Self::MAX_BYTES {
            return Err(DirectoryError::TooLarge);
        }
        let document: Value = serde_json::from_str(json)?;
        match document.get("keys") {
            Some(Value::Array(keys)) => Self::from_jwks(keys, unusable),
            None if document.get("kty").is_some() => Self::from_jwks(&[document], unusable),
            _ => Err(DirectoryError::Layout),
        }
    }

    pub fn from_jwks(jwks: &[Value], unusable: UnusableKeys) -> Result<Self, DirectoryError> {
        if jwks.len() > Self::MAX_KEYS {
            return Err(DirectoryError::TooManyKeys(jwks.len()));
        }
        let mut keys = Vec::new();
        let mut first_error = None;
        for (number, jwk) in (1..).zip(jwks) {
            match read_key(jwk) {
                Ok(key) => keys.push(key),
                Err(cause) => first_error = first_error.or(Some(DirectoryError::Key { number, cause })),
            }
        }
        first_error.filter(|_| unusable == UnusableKeys::Refuse || keys.is_empty()).map_or(Ok(Self(keys)), Err)
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn find(&self, id: &str) -> Option<&Key> {
        self.0.iter().find(|key| key.has_id(id))
    }
}

impl From<Vec<Value>> for KeySet {
    fn from(jwks: Vec<Value>) -> Self {
        Self::from_jwks(&jwks, UnusableKeys::Skip).unwrap_or_default()
    }
}

impl From<KeySet> for Vec<Jwk> {
    fn from(keys: KeySet) -> Self {
        keys.0.into_iter().map(|key| key.jwk).collect()
    }
}

fn read_key(jwk: &Value) -> Result<Key, String> {
    Key::new(Jwk::deserialize(jwk).map_err(|error| error.to_string())?)
}
