use std::fs::{self, File};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::{Duration, SystemTime};
use std::{fmt, io, thread};

use left_right::{Absorb, ReadHandle, WriteHandle};
use whorl_schemas::{Ja4, Signals};

use crate::{Error, Snapshot, folder::Folder};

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
    refusal: Arc<Refusal>,
}

type Refusal = Mutex<Option<String>>;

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
    pub fn get(&self, ja4: &Ja4) -> Option<Signals> {
        self.with(|snapshot| snapshot.get(ja4))?
    }

    /// Runs `read` on the snapshot in use, for answers that must come from one generation. `None` if there is none.
    ///
    /// While `read` runs, at most one newer generation comes into use in this process, so keep it short.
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
    generation: Option<u64>,
    refusal: Weak<Refusal>,
}

impl Swapper {
    /// A swapper, and a reader with no snapshot yet.
    pub fn new() -> (Self, Reader) {
        let (writer, current) = left_right::new();
        let refusal = Arc::default();
        (Self { current: writer, generation: None, refusal: Arc::downgrade(&refusal) }, Reader { current, refusal })
    }

    /// Puts a newer snapshot into use, waits for lookups in the previous one to end, and releases that.
    pub fn swap(&mut self, snapshot: Arc<Snapshot>) -> Result<(), Error> {
        if let Some(current) = self.generation.filter(|current| snapshot.generation() <= *current) {
            return Err(Error::Older { found: snapshot.generation(), current });
        }
        self.generation = Some(snapshot.generation());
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
    /// Files that were refused, which are not checked again unless they change.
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
        let files = match self.folder.files() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
            files => files?,
        };
        self.tried.retain(|(tried, ..)| files.iter().any(|(_, path)| path == tried));
        let in_use = self.swapper.generation;
        let mut refusal = None;
        for (_, path) in files.into_iter().take_while(|(generation, _)| Some(*generation) > in_use) {
            // The puller may have pruned it since the listing.
            let Ok(metadata) = fs::metadata(&path) else { continue };
            let identity = (path, metadata.len(), metadata.modified()?);
            if self.tried.contains(&identity) {
                continue;
            }
            let opened = Snapshot::map(&File::open(&identity.0)?);
            match opened.and_then(|snapshot| self.swapper.swap(Arc::new(snapshot))) {
                Ok(()) => {
                    self.swapper.report(refusal);
                    return Ok(());
                }
                Err(error) => {
                    refusal.get_or_insert(format!("{}: {error}", identity.0.display()));
                    self.swapper.report(refusal.clone());
                    self.tried.push(identity);
                }
            }
        }
        Ok(())
    }
}
