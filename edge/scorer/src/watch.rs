//! Notices that a file has changed.

use std::fs;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

/// How often [`Watch::is_due`] should be asked.
pub const POLL_INTERVAL: Duration = Duration::from_millis(250);

/// The files that something was last read from.
#[derive(Clone)]
pub struct Watch {
    /// The first is the one that was named, and the others are those that it names.
    pub files: Vec<PathBuf>,
    read_at: Stamps,
    seen_at: Stamps,
}

type Stamps = Vec<Option<(u64, SystemTime)>>;

impl Watch {
    pub fn new(file: PathBuf) -> Self {
        Self { files: vec![file], read_at: Vec::new(), seen_at: Vec::new() }
    }

    /// Call this just before the files are read. It returns the first one.
    pub fn begin_reading(&mut self) -> PathBuf {
        self.read_at = self.stamps();
        self.seen_at.clone_from(&self.read_at);
        self.files[0].clone()
    }

    /// Half of a file may well be valid, so one that has changed must also have stood still since the last call.
    pub fn is_due(&mut self) -> bool {
        let stamps = self.stamps();
        let before = std::mem::replace(&mut self.seen_at, stamps);
        before == self.seen_at && self.seen_at != self.read_at
    }

    /// Whether the last call of [`Self::is_due`] saw a change that has not been read.
    pub fn is_changing(&self) -> bool {
        self.seen_at != self.read_at
    }

    fn stamps(&self) -> Stamps {
        self.files.iter().map(|path| fs::metadata(path).and_then(|it| Ok((it.len(), it.modified()?))).ok()).collect()
    }
}
