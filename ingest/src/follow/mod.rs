//! Sends a log's events to a hub as they are written, each of them once.

mod checkpoint;
mod files;
mod names;
mod rotation;
mod tail;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{io, thread};

use whorl_client::{Hub, new_batch_key};
use whorl_schemas::wire::SkipCounts;

use self::checkpoint::{Checkpoint, Pending, Saved};
pub use self::names::is_rotation_of;
use self::rotation::Log;
use crate::coverage::CoverageWatch;
use crate::ship::{BATCH_BYTES, encode};
use crate::warnings::WARNING_KINDS;
use crate::{Reading, Report};

const POLL_INTERVAL: Duration = Duration::from_millis(250);
/// Skipped records are logged at once, and then summed up at this interval.
const LOG_INTERVAL: Duration = Duration::from_secs(60);

#[derive(Debug, thiserror::Error)]
pub enum FollowError {
    #[error("{}: {cause}", path.display())]
    File { path: PathBuf, cause: io::Error },
    #[error(transparent)]
    Hub(#[from] whorl_client::Error),
}

pub struct Follower {
    path: PathBuf,
    log: Log,
    hub: Hub,
    checkpoint: Checkpoint,
    saved: Saved,
    has_had_events: bool,
    /// What has not been logged yet, here and at the hub.
    unlogged: (Report, SkipCounts),
    last_logged: Option<Instant>,
    logged_warnings: [bool; WARNING_KINDS],
    coverage: CoverageWatch,
}

impl Follower {
    /// `path` is absolute. The checkpoint is kept in `folder`.
    pub fn new(path: &Path, reading: &Reading, hub: Hub, folder: &Path) -> Result<Self, FollowError> {
        let checkpoint = Checkpoint::open(folder, path, &hub.to_string()).map_err(at(folder))?;
        let saved = checkpoint.load().map_err(at(&checkpoint.path))?;
        let log = Log::open(path, saved.as_ref().map(|saved| &saved.position), reading).map_err(at(path))?;
        if !path.exists() {
            tracing::warn!("{} does not exist; waiting for it", path.display());
        }
        let saved = saved.unwrap_or_else(|| Saved::new(log.position(), None));
        checkpoint.save(&saved).map_err(at(&checkpoint.path))?;
        tracing::info!("following {}, with the checkpoint {}", path.display(), checkpoint.path.display());
        let path = path.into();
        Ok(Self {
            path,
            log,
            hub,
            checkpoint,
            saved,
            has_had_events: false,
            unlogged: Default::default(),
            last_logged: None,
            logged_warnings: Default::default(),
            coverage: CoverageWatch::default(),
        })
    }

    /// It may be ended at any moment. While the hub is away it waits, and the log is its buffer.
    pub fn run(mut self) -> FollowError {
        loop {
            match self.step() {
                Ok(true) => {}
                Ok(false) => thread::sleep(POLL_INTERVAL),
                Err(error) => return error,
            }
        }
    }

    /// Sends one batch, and says whether more is waiting.
    fn step(&mut self) -> Result<bool, FollowError> {
        self.deliver(&SkipCounts::default())?;
        let mut events = Vec::new();
        let mut skipped = SkipCounts::default();
        let mut position = self.log.position();
        while events.len() < BATCH_BYTES {
            for block in self.log.read().map_err(at(&self.path))? {
                let report = encode(&block, 0, &mut events);
                skipped.merge(&report.skipped);
                self.unlogged.0.merge(report);
            }
            if std::mem::replace(&mut position, self.log.position()) == position {
                break;
            }
        }
        let is_full = events.len() >= BATCH_BYTES;
        if position != self.saved.position {
            let events = String::from_utf8(events).expect("JSON is UTF-8");
            let pending = (!events.is_empty() || skipped.total() > 0).then(|| Pending { key: new_batch_key(), events });
            self.saved = Saved::new(position, pending);
            self.checkpoint.save(&self.saved).map_err(at(&self.checkpoint.path))?;
            self.deliver(&skipped)?;
        }
        self.log_trouble();
        Ok(is_full)
    }

    fn deliver(&mut self, skipped: &SkipCounts) -> Result<(), FollowError> {
        if let Some(Pending { key, events }) = self.saved.pending.take() {
            self.unlogged.1.merge(&self.hub.send_log(events.as_bytes(), skipped, &key, Duration::MAX)?.reasons);
            self.has_had_events |= !events.is_empty();
            self.checkpoint.save(&self.saved).map_err(at(&self.checkpoint.path))?;
        }
        Ok(())
    }

    fn log_trouble(&mut self) {
        for warning in self.coverage.warnings(&std::mem::take(&mut self.unlogged.0.warnings.coverage)) {
            tracing::warn!("{}: {warning}", self.path.display());
        }
        if self.last_logged.is_some_and(|last| last.elapsed() < LOG_INTERVAL) {
            return;
        }
        let (report, at_hub) = &self.unlogged;
        let mut lines = match report.why_no_ja4().filter(|_| !self.has_had_events) {
            Some(why) => vec![why],
            None => report.findings(),
        };
        if !lines.is_empty() {
            lines.push(format!("skipped {}", report.reasons()));
        }
        let at_hub = at_hub.iter().map(|(reason, count)| (count, reason.name(), reason.meaning()));
        lines.extend(at_hub.map(|(count, name, why)| format!("the hub skipped {count} events as {name}: {why}")));
        for (warning, is_logged) in report.warnings().into_iter().zip(&mut self.logged_warnings) {
            lines.extend(warning.filter(|_| !std::mem::replace(is_logged, true)));
        }
        if !lines.is_empty() {
            lines.iter().for_each(|line| tracing::warn!("{}: {line}", self.path.display()));
            self.unlogged = Default::default();
            self.last_logged = Some(Instant::now());
        }
    }
}

fn at(path: &Path) -> impl Fn(io::Error) -> FollowError {
    move |cause| FollowError::File { path: path.into(), cause }
}
