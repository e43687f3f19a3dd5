use std::fmt;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// What a [`Scorer`](crate::Scorer) is made from. Each file is read again when it changes. Start from `default()`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// A snapshot file, or a folder that `whorl pull` fills.
    pub snapshot: Option<PathBuf>,
    /// A snapshot that was made this long before a request is not used for it. The default is 10 minutes.
    pub max_snapshot_age: Duration,
    /// A rules file.
    pub rules: Option<PathBuf>,
    /// A CatBoost `.cbm` file, in place of the starter model.
    pub model: Option<PathBuf>,
    /// Up to four models that score beside it, and decide nothing.
    pub shadow_models: Vec<PathBuf>,
    /// A TensorFlow Lite file, in place of the built-in attack model.
    pub attack_model: Option<PathBuf>,
    /// A file of more bots, or of addresses and keys for known ones.
    pub bots: Option<PathBuf>,
    /// A file of browsers' handshakes, which adds to the built-in ones. `whorl browsers renew` writes one.
    pub browsers: Option<PathBuf>,
    /// Where to check bots' addresses. The default is nowhere.
    pub dns: Dns,
    /// Let every request pass. [`Verdict::withheld`](crate::Verdict::withheld) says what the rules would have done.
    pub dry_run: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            snapshot: None,
            max_snapshot_age: Duration::from_secs(600),
            rules: None,
            model: None,
            shadow_models: Vec::new(),
            attack_model: None,
            bots: None,
            browsers: None,
            dns: Dns::Off,
            dry_run: false,
        }
    }
}

/// A DNS server.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Dns {
    /// None: only lists of addresses verify a bot.
    Off,
    /// The system's.
    System,
    /// This one.
    Server(SocketAddr),
}

/// Why an option cannot be used. The text names the file.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(pub(crate) String);

impl Error {
    pub(crate) fn in_file(path: &Path, cause: impl fmt::Display) -> Self {
        Self(format!("{}: {}", path.display(), cause.to_string().trim_end()))
    }
}
