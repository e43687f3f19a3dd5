//! A hub's address, and what may go wrong with it. The calls are in the modules.

mod api;
pub(crate) mod board;
mod calls;
mod credentials;
pub(crate) mod events;
mod pooling;
mod pulls;
mod rankers;

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use ureq::tls::RootCerts;

pub(crate) use self::credentials::Duty;
use self::credentials::{Credentials, Right};
use self::events::new_batch_key;
use crate::agent::{base_of, hub_agent};
use crate::{PublicKey, Trust};

/// The address of `whorl up` or `whorl publish`, or several that stand in for each other. For sending, `whorl ingest`
/// does too.
#[derive(Clone)]
pub struct Hub {
    agent: ureq::Agent,
    /// Without a slash at the end.
    bases: Vec<String>,
    /// Counts failures, each of which turns this client to the next address.
    turn: Turn,
    /// Without credentials, for messages.
    shown: String,
    credentials: Arc<Credentials>,
    reads_as_admin: bool,
    public_key: Option<PublicKey>,
}

/// Each clone has its own, or two that fail together would turn past the hub that works.
#[derive(Default)]
struct Turn(AtomicUsize);

impl Clone for Turn {
    fn clone(&self) -> Self {
        Self(self.0.load(Relaxed).into())
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("expected a URL such as http://127.0.0.1:8080")]
    Address,
    /// The network's or the hub's fault: worth another try.
    #[error("{hub} is not available: {cause}")]
    Unavailable { hub: String, cause: String, retry_after: Duration },
    /// Ours: another try would end the same way.
    #[error("{hub} refused the request: {cause}")]
    Refused { hub: String, cause: String },
    #[error("the snapshot from {hub} was refused: {cause}")]
    BadSnapshot { hub: String, cause: whorl_snapshot::Error },
    #[error("{}: {cause}", path.display())]
    Folder { path: PathBuf, cause: std::io::Error },
}

impl Error {
    /// The hub wants a token, or another one.
    pub fn is_unauthorized(&self) -> bool {
        matches!(self, Self::Refused { cause, .. } if cause.starts_with("401"))
    }
}

impl Hub {
    /// Several are separated by commas.
    pub fn new(urls: &str) -> Result<Self, Error> {
        let (bases, shown): (Vec<_>, Vec<_>) =
            urls.split(',').map(base_of).collect::<Option<_>>().ok_or(Error::Address)?;
        let agent = hub_agent(&shown[0], RootCerts::PlatformVerifier);
        Ok(Self {
            agent,
            bases,
            turn: Turn::default(),
            shown: shown.join(","),
            credentials: Arc::default(),
            reads_as_admin: false,
            public_key: None,
        })
    }

    pub fn trusting(&self, trust: Trust) -> Self {
        let roots = trust.authorities.clone().map_or(RootCerts::PlatformVerifier, |it| it.0);
        let credentials = Arc::new(Credentials::new(&trust));
        Self { agent: hub_agent(&self.bases[0], roots), credentials, public_key: trust.public_key, ..self.clone() }
    }

    /// A client for each of the addresses.
    pub fn each(&self) -> impl Iterator<Item = Self> {
        let alone =
            |(base, shown): (&String, &str)| Self { bases: vec![base.clone()], shown: shown.into(), ..self.clone() };
        self.bases.iter().zip(self.shown.split(',')).map(alone)
    }
}

impl fmt::Display for Hub {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.shown)
    }
}
