//! Keeps a list or a database fresh, from a file or a URL. Whatever goes wrong, the last good version stays in use.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, SystemTime};
use std::{fmt, thread};

use bytes::Bytes;
use flate2::read::MultiGzDecoder;
use ureq::http::{StatusCode, header};
use url::Url;
use whorl_atomic_file::write_atomically;

use crate::web_agent;

const FILE_POLL: Duration = Duration::from_millis(250);
/// The pause after a failed download doubles from this.
const FIRST_RETRY: Duration = Duration::from_secs(2);
const MAX_RETRY: Duration = Duration::from_secs(900);
const DOWNLOAD_TIMEOUT: Duration = Duration::from_secs(300);

/// Where a list or a database comes from. A download whose name ends in `.gz` is unpacked.
#[derive(Clone, Debug)]
pub enum Feed {
    File(PathBuf),
    Url {
        url: String,
        interval: Duration,
        /// A folder for the last good version, so that a restart needs no download.
        copies: Option<PathBuf>,
    },
}

/// The feed is followed until this is dropped.
#[derive(Debug)]
pub struct Following {
    trouble: Arc<Mutex<Option<String>>>,
    _stop: mpsc::Sender<()>,
}

struct Follower<F> {
    feed: Feed,
    max_bytes: u64,
    take: F,
    trouble: Arc<Mutex<Option<String>>>,
    /// The version that was last offered, and why it was refused.
    offered: Option<(blake3::Hash, Result<(), String>)>,
    etag: Option<String>,
    read_at: Stamp,
    seen_at: Stamp,
    retry: Duration,
}

type Stamp = Option<(u64, SystemTime)>;

impl Feed {
    /// Hands each new version to `take`, which may refuse it. What is on disk has been handed over on return.
    pub fn follow(self, max_bytes: u64, take: impl FnMut(Bytes) -> Result<(), String> + Send + 'static) -> Following {
        let trouble = Arc::default();
        let mut follower = Follower {
            feed: self,
            max_bytes,
            take,
            trouble: Arc::clone(&trouble),
            offered: None,
            etag: None,
            read_at: None,
            seen_at: None,
            retry: FIRST_RETRY,
        };
        follower.load_from_disk();
        let (stop, stopped) = mpsc::channel();
        thread::spawn(move || follower.run(&stopped));
        Following { trouble, _stop: stop }
    }

    /// The present version, for a command that runs once.
    pub fn read(&self, max_bytes: u64) -> Result<Bytes, String> {
        match self {
            Self::File(path) => self.read_file(path, max_bytes),
            Self::Url { url, .. } => Ok(self.download(url, &mut None, max_bytes)?.unwrap_or_default()),
        }
    }

    fn read_file(&self, path: &Path, max_bytes: u64) -> Result<Bytes, String> {
        self.unpack(File::open(path).map_err(|error| error.to_string())?, max_bytes)
    }

    /// `None` if it still has the tag `etag`.
    fn download(&self, url: &str, etag: &mut Option<String>, max_bytes: u64) -> Result<Option<Bytes>, String> {
        let mut request = web_agent(url, DOWNLOAD_TIMEOUT).get(url);
        if let Some(etag) = etag {
            request = request.header(header::IF_NONE_MATCH, &*etag);
        }
        let response = request.call().map_err(|error| error.to_string())?;
        if response.status() == StatusCode::NOT_MODIFIED {
            return Ok(None);
        }
        let new_etag = response.headers().get(header::ETAG).and_then(|value| value.to_str().ok()).map(Into::into);
        let bytes = self.unpack(response.into_body().into_reader(), max_bytes)?;
        *etag = new_etag;
        Ok(Some(bytes))
    }

    fn unpack(&self, stream: impl Read, max_bytes: u64) -> Result<Bytes, String> {
        let is_packed = matches!(self, Self::Url { .. }) && self.to_string().ends_with(".gz");
        let stream: Box<dyn Read> = if is_packed { Box::new(MultiGzDecoder::new(stream)) } else { Box::new(stream) };
        let mut bytes = Vec::new();
        match stream.take(max_bytes + 1).read_to_end(&mut bytes) {
            Ok(length) if length as u64 > max_bytes => Err(format!("it is past the limit of {max_bytes} bytes")),
            Ok(_) => Ok(bytes.into()),
            Err(error) => Err(error.to_string()),
        }
    }

    fn copy(&self) -> Option<PathBuf> {
        let Self::Url { url, copies, .. } = self else { return None };
        Some(copies.as_ref()?.join(&blake3::hash(url.as_bytes()).to_hex()[..32]))
    }
}

/// Without credentials or a query, which may hold a licence key.
impl fmt::Display for Feed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => path.display().fmt(f),
            Self::Url { url, .. } => match Url::parse(url) {
                Ok(url) => write!(f, "{}{}", url.origin().ascii_serialization(), url.path()),
                Err(_) => f.write_str("a malformed URL"),
            },
        }
    }
}

impl Following {
    /// Why the newest version is not in use. It names the feed.
    pub fn trouble(&self) -> Option<String> {
        self.trouble.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

impl<F: FnMut(Bytes) -> Result<(), String>> Follower<F> {
    fn run(mut self, stopped: &mpsc::Receiver<()>) {
        let mut pause = if matches!(self.feed, Feed::File(_)) { FILE_POLL } else { Duration::ZERO };
        let mut logged = None;
        while stopped.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
            pause = self.poll();
            let trouble = self.trouble.lock().unwrap_or_else(PoisonError::into_inner).clone();
            if let Some(trouble) = trouble.as_ref().filter(|_| trouble != logged) {
                tracing::warn!("not taken into use: {trouble}");
            }
            logged = trouble;
        }
    }

    fn load_from_disk(&mut self) {
        if let Feed::File(path) = &self.feed {
            self.read_at = stamp_of(path);
            let outcome = self.feed.read_file(path, self.max_bytes).and_then(|bytes| self.offer(bytes));
            self.note(outcome);
        } else if let Some(bytes) = self.feed.copy().and_then(|copy| fs::read(copy).ok()) {
            // The download that follows at once says whether anything is wrong.
            _ = self.offer(bytes.into());
        }
    }

    /// Returns the pause before the next call.
    fn poll(&mut self) -> Duration {
        match self.feed.clone() {
            Feed::File(path) => {
                let stamp = stamp_of(&path);
                // It may be half written, so it must have stood still for one round.
                if std::mem::replace(&mut self.seen_at, stamp) == stamp && stamp != self.read_at {
                    self.load_from_disk();
                }
                FILE_POLL
            }
            Feed::Url { url, interval, .. } => match self.feed.download(&url, &mut self.etag, self.max_bytes) {
                Ok(bytes) => {
                    let outcome = match bytes {
                        Some(bytes) => self.offer(bytes.clone()).map(|()| self.keep_copy(&bytes)),
                        None => self.offered.clone().map_or(Ok(()), |(_, outcome)| outcome),
                    };
                    self.note(outcome);
                    self.retry = FIRST_RETRY;
                    interval
                }
                Err(cause) => {
                    self.note(Err(cause));
                    let pause = self.retry;
                    self.retry = MAX_RETRY.min(2 * pause);
                    pause.min(interval)
                }
            },
        }
    }

    fn offer(&mut self, bytes: Bytes) -> Result<(), String> {
        let hash = blake3::hash(&bytes);
        self.offered.take_if(|(last, _)| *last != hash);
        self.offered.get_or_insert_with(|| (hash, (self.take)(bytes))).1.clone()
    }

    fn keep_copy(&self, bytes: &[u8]) {
        let Some(copy) = self.feed.copy() else { return };
        if let Err(error) =
            copy.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| write_atomically(&copy, bytes))
        {
            tracing::warn!("{}: {error}; a restart will have to download {} again", copy.display(), self.feed);
        }
    }

    fn note(&self, outcome: Result<(), String>) {
        let trouble = outcome.err().map(|cause| format!("{}: {cause}", self.feed));
        *self.trouble.lock().unwrap_or_else(PoisonError::into_inner) = trouble;
    }
}

fn stamp_of(path: &Path) -> Stamp {
    fs::metadata(path).and_then(|it| Ok((it.len(), it.modified()?))).ok()
}
