//! The access log. The thread that serves a request puts its line into a queue, and another thread writes it.

mod entry;
mod line;
mod output;

use std::net::IpAddr;
use std::path::PathBuf;
use std::sync::{Arc, Condvar, LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use std::{io, mem, thread};

use prometheus::{IntCounter, register_int_counter};

pub(crate) use self::entry::Entry;
use self::output::Output;
use crate::Error;

/// Some 20,000 lines. As much again may be in the writer's hands.
const MAX_QUEUED_BYTES: usize = 16 << 20;
/// Lines wait for the next write, unless there are this many. So a request seldom has to wake the writer.
const BATCH_BYTES: usize = 256 << 10;
const WRITE_INTERVAL: Duration = Duration::from_millis(50);
const WARNING_INTERVAL: Duration = Duration::from_secs(60);

static DROPPED: LazyLock<IntCounter> = LazyLock::new(|| {
    let help = "Lines that the access log did not take.";
    register_int_counter!("whorl_edge_access_log_dropped_total", help).expect("it is made once")
});

pub struct AccessLogConfig {
    /// `None` for standard output.
    pub path: Option<PathBuf>,
    pub format: AccessLogFormat,
    /// What is logged in the place of an address.
    pub anonymize: Option<fn(IpAddr) -> IpAddr>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AccessLogFormat {
    Json,
    Combined,
}

#[derive(Clone)]
pub struct AccessLog(Arc<Shared>);

struct Shared {
    config: AccessLogConfig,
    queue: Mutex<Queue>,
    has_batch: Condvar,
    has_written: Condvar,
}

#[derive(Default)]
struct Queue {
    /// Whole lines.
    lines: Vec<u8>,
    is_writing: bool,
    /// The requests whose lines are still to come.
    open_entries: usize,
    warned_at: Option<Instant>,
}

impl AccessLog {
    /// Starts the thread that writes it.
    pub fn open(config: AccessLogConfig) -> Result<Self, Error> {
        let failed = |error: io::Error| Error(format!("cannot write {}: {error}", config.name()));
        let output = Output::open(config.path.clone()).map_err(failed)?;
        LazyLock::force(&DROPPED);
        let shared = Shared { config, queue: Mutex::default(), has_batch: Condvar::new(), has_written: Condvar::new() };
        let log = Self(Arc::new(shared));
        let writer = log.clone();
        let started = thread::Builder::new().name("access-log".into()).spawn(move || writer.write_out(output));
        started.map_err(|error| Error(format!("cannot start a thread: {error}")))?;
        Ok(log)
    }

    /// Waits until the requests under way have ended, and every line is written.
    pub fn flush(&self, patience: Duration) {
        self.0.has_batch.notify_one();
        let is_busy = |queue: &mut Queue| queue.is_writing || !queue.lines.is_empty() || queue.open_entries > 0;
        if self.0.has_written.wait_timeout_while(self.queue(), patience, is_busy).is_ok_and(|it| it.1.timed_out()) {
            tracing::warn!("stopping without the last lines of {}", self.0.config.name());
        }
    }

    fn queue(&self) -> MutexGuard<'_, Queue> {
        self.0.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn open_entry(&self) {
        self.queue().open_entries += 1;
    }

    fn close_entry(&self, line: &[u8]) {
        let mut queue = self.queue();
        queue.open_entries -= 1;
        let before = queue.lines.len();
        if before + line.len() > MAX_QUEUED_BYTES {
            return self.count_dropped(queue, 1, &"they come faster than it takes them");
        }
        queue.lines.extend_from_slice(line);
        drop(queue);
        if before < BATCH_BYTES && before + line.len() >= BATCH_BYTES {
            self.0.has_batch.notify_one();
        }
    }

    fn write_out(&self, mut output: Output) {
        let mut lines = Vec::new();
        loop {
            let mut queue = self.queue();
            queue.is_writing = false;
            self.0.has_written.notify_all();
            if queue.lines.len() < BATCH_BYTES {
                queue = self.0.has_batch.wait_timeout(queue, WRITE_INTERVAL).unwrap_or_else(PoisonError::into_inner).0;
            }
            mem::swap(&mut lines, &mut queue.lines);
            queue.is_writing = true;
            drop(queue);
            if let Err(lost) = output.write(&lines) {
                self.count_dropped(self.queue(), lost.lines, &lost.error);
            }
            lines.clear();
            lines.shrink_to(4 * BATCH_BYTES);
        }
    }

    fn count_dropped(&self, mut queue: MutexGuard<'_, Queue>, lines: usize, cause: &dyn std::fmt::Display) {
        DROPPED.inc_by(lines as u64);
        if queue.warned_at.is_none_or(|at| at.elapsed() > WARNING_INTERVAL) {
            queue.warned_at = Some(Instant::now());
            drop(queue);
            tracing::warn!("dropping lines of {}, {} so far: {cause}", self.0.config.name(), DROPPED.get());
        }
    }
}

impl AccessLogConfig {
    fn name(&self) -> String {
        let place = self.path.as_ref().map_or("on standard output".into(), |path| path.display().to_string());
        format!("the access log {place}")
    }
}
