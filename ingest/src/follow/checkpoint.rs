//! What a follower needs to go on after it was killed.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use whorl_atomic_file::write_atomically;

use super::rotation::Position;

const VERSION: u32 = 1;

/// A batch is saved before it is sent. After a crash it goes again with the same key and bytes, and so counts once.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Saved {
    version: u32,
    pub(super) position: Position,
    pub(super) pending: Option<Pending>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Pending {
    pub(super) key: String,
    pub(super) events: String,
}

impl Saved {
    pub(super) fn new(position: Position, pending: Option<Pending>) -> Self {
        Self { version: VERSION, position, pending }
    }
}

pub(super) struct Checkpoint {
    pub(super) path: PathBuf,
    _lock: File,
}

impl Checkpoint {
    /// Each pair of log and hub has its own.
    pub(super) fn open(folder: &Path, log: &Path, hub: &str) -> io::Result<Self> {
        let pair = blake3::hash(&[log.as_os_str().as_encoded_bytes(), b"\n", hub.as_bytes()].concat());
        let name = format!("{:.60}-{}", log.file_name().unwrap_or_default().to_string_lossy(), &pair.to_hex()[..16]);
        // A pending batch holds addresses and agents.
        fs::DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        let lock = File::create(folder.join(format!("{name}.lock")))?;
        lock.try_lock().map_err(|_| io::Error::other("another `whorl ship` follows the same log to the same hub"))?;
        Ok(Self { path: folder.join(format!("{name}.json")), _lock: lock })
    }

    pub(super) fn load(&self) -> io::Result<Option<Saved>> {
        let bytes = match fs::read(&self.path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            read => read?,
        };
        let refusal =
            |cause: &str| io::Error::other(format!("{cause}\n  help: without it, the log is sent from its start"));
        let saved: serde_json::Value = serde_json::from_slice(&bytes).unwrap_or_default();
        if let Some(version) = saved["version"].as_u64().filter(|version| *version > VERSION.into()) {
            return Err(refusal(&format!(
                "it is of version {version}, but this build reads up to {VERSION}: upgrade Whorl"
            )));
        }
        serde_json::from_value(saved).map(Some).map_err(|_| refusal("it is damaged"))
    }

    pub(super) fn save(&self, saved: &Saved) -> io::Result<()> {
        write_atomically(&self.path, &serde_json::to_vec(saved)?)
    }
}
