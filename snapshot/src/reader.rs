use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::{Duration, SystemTime};
use std::{fmt, io, thread};

use left_right::{Absorb, ReadHandle, WriteHandle};
use whorl_schemas::{Ja4, Signals};

use crate::folder::Folder;
use crate::snapshot::{corrects, must_be_newer};
use crate::{Error, Snapshot};

const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// Answers lookups from the newest valid snapshot in a folder.
///
/// A lookup is wait-free: it takes no lock, makes no system call, writes only to this reader's own cache line and
/// allocates nothing. One background thread maps, checks and unmaps the files, until the last clone is dropped.
///
/// Give each thread its own clone; cloning is what takes a lock.
#[derive(Clone)]
pub struct Reader {
    current: ReadHandle<Current>,
    refusal: Arc<LastError>,
}

type LastError = Mutex<Option<String>>;

impl Reader {
    /// Starts to follow a folder that `whorl pull` fills. If it has a valid snapshot, that is in use on return; if it
    /// is empty or missing, lookups give `None` until one arrives.
    pub fn watch(folder: impl Into<PathBuf>) -> Result<Self, Error> {
        let (swapper, reader) = Swapper::new();
        let mut watcher = Watcher { folder: Folder::new(folder), swapper, tried: Vec::new() };
        watcher.poll()?;
        thread::Builder::new().name("whorl-snapshot".into()).spawn(move || watcher.run())?;
        Ok(reader)
    }

    /// The signals of a fingerprint. `None` if the window did not see it, or there is no snapshot yet.
    // Returned through memory, the signals take so many stores that the next lookup's cache misses wait for this one's.
    #[inline(always)]
    pub fn get(&self, ja4: &Ja4) -> Option<Signals> {
        self.current.enter()?.0.as_deref()?.get(ja4)
    }

    /// Runs `read` on the snapshot in use, for answers that must come from one generation. `None` if there is none.
    ///
    /// While `read` runs, at most one newer generation comes into use in this process, so keep it short.
    #[inline]
    pub fn with<T>(&self, read: impl FnOnce(&Snapshot) -> T) -> Option<T> {
        self.current.enter()?.0.as_deref().map(read)
    }

    /// How long ago the snapshot in use was made. `None` if there is none.
    pub fn age(&self) -> Option<Duration> {
        self.with(Snapshot::age)
    }

    /// Why the newest file is not in use, if it was refused. This takes a lock: it is for logs and health checks.
    pub fn refusal(&self) -> Option<String> {
        self.refusal.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

impl fmt::Debug for Reader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reader").field("generation", &self.with(Snapshot::generation)).finish_non_exhaustive()
    }
}

#[derive(Clone, Default)]
struct Current(Option<Arc<Snapshot>>);

impl Absorb<Arc<Snapshot>> for Current {
    fn absorb_first(&mut self, next: &mut Arc<Snapshot>, _: &Self) {
        self.0 = Some(Arc::clone(next));
    }

    fn sync_with(&mut self, first: &Self) {
        self.clone_from(first);
    }
}

/// Puts snapshots into use for a [`Reader`] and its clones.
pub struct Swapper {
    current: WriteHandle<Current, Arc<Snapshot>>,
    in_use: Option<Arc<Snapshot>>,
    refusal: Weak<LastError>,
}

impl Swapper {
    /// A swapper, and a reader with no snapshot yet.
    pub fn new() -> (Self, Reader) {
        let (writer, current) = left_right::new();
        let refusal = Arc::default();
        (Self { current: writer, in_use: None, refusal: Arc::downgrade(&refusal) }, Reader { current, refusal })
    }

    /// Puts a newer snapshot into use, waits for lookups in the previous one to end, and releases that.
    pub fn swap(&mut self, snapshot: Arc<Snapshot>) -> Result<(), Error> {
        must_be_newer(snapshot.generation(), self.in_use.as_deref())?;
        self.in_use = Some(Arc::clone(&snapshot));
        // The second publication reaches the copy that the readers have just left.
        self.current.append(snapshot).publish().publish();
        Ok(())
    }

    fn report(&self, message: Option<String>) {
        if let Some(refusal) = self.refusal.upgrade() {
            *refusal.lock().unwrap_or_else(PoisonError::into_inner) = message;
        }
    }
}

struct Watcher {
    folder: Folder,
    swapper: Swapper,
    /// The newer files at the last look. Those that were refused are not checked again until something changes.
    tried: Vec<(PathBuf, u64, SystemTime)>,
}

impl Watcher {
    fn run(mut self) {
        while self.swapper.refusal.strong_count() > 0 {
            thread::sleep(POLL_INTERVAL);
            if let Err(error) = self.poll() {
                self.swapper.report(Some(format!("{}: {error}", self.folder.path().display())));
            }
        }
    }

    fn poll(&mut self) -> io::Result<()> {
        let files = match self.folder.listing() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
            files => files?,
        };
        let is_corrected = |it: &Snapshot| files.first().is_some_and(|file| corrects(file.generation, it.generation()));
        let in_use = self.swapper.in_use.clone().filter(|in_use| !is_corrected(in_use));
        // The puller may have pruned one since the listing.
        let identity = |path: &Path| fs::metadata(path).and_then(|it| Ok((path.into(), it.len(), it.modified()?))).ok();
        let newer = files.iter().filter(|file| Some(file.generation) > in_use.as_deref().map(Snapshot::generation));
        let found: Vec<_> = newer.filter_map(|file| identity(&file.path)).collect();
        if found == std::mem::replace(&mut self.tried, found.clone()) || found.is_empty() {
            return Ok(());
        }
        let mut refusal = None;
        let newer = Folder::assemble(&files, in_use.as_deref(), |path, error| {
            // What kept a file from being read may pass.
            if matches!(error, Error::Io(_)) {
                self.tried.clear();
            }
            refusal.get_or_insert(format!("{}: {error}", path.display()));
        });
        drop(in_use);
        if let Some(snapshot) = newer {
            self.swapper.swap(Arc::new(snapshot)).map_err(io::Error::other)?;
        }
        self.swapper.report(refusal);
        Ok(())
    }
}
