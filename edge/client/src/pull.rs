use std::path::Path;
use std::time::Duration;
use std::{fs, thread};

use whorl_snapshot::Snapshot;
use whorl_snapshot::internal::Folder;

use crate::{Backoff, Error, Hub};

/// Under the minute after which proxies tend to cut a silent connection.
pub(crate) const LONG_POLL: Duration = Duration::from_secs(25);

/// Keeps a folder supplied with a hub's newest snapshot. Nothing gets a name in it before it has been checked.
pub struct Puller {
    hub: Hub,
    folder: Folder,
    current: Option<u64>,
}

impl Puller {
    pub fn new(hub: Hub, folder: &Path) -> Result<Self, Error> {
        fs::create_dir_all(folder).map_err(|cause| Error::Folder { path: folder.into(), cause })?;
        let folder = Folder::new(folder);
        let newest = folder.open_newest(|path, error| tracing::warn!("{}: {error}", path.display()));
        Ok(Self { hub, folder, current: newest.ok().map(|snapshot| snapshot.generation()) })
    }

    /// Fetches the hub's snapshot if it is not the one in the folder. `None` if it is.
    pub fn pull_once(&mut self) -> Result<Option<Snapshot>, Error> {
        // With an empty folder, it is worth waiting for a hub that has just started.
        self.pull(if self.current.is_none() { LONG_POLL } else { Duration::ZERO })
    }

    /// Follows the hub for ever. Whatever goes wrong, the folder keeps its last good snapshot.
    pub fn follow(mut self) -> ! {
        // `None` while all is well.
        let mut backoff = Some(Backoff::default());
        loop {
            match self.pull(LONG_POLL) {
                Ok(Some(snapshot)) if backoff.take().is_some() => {
                    tracing::info!("following {} from generation {}", self.hub, snapshot.generation());
                }
                Ok(Some(_)) => {}
                // A cache or a plain file server in between answers at once instead of waiting.
                Ok(None) => thread::sleep(Duration::from_millis(500)),
                Err(error) => {
                    tracing::warn!("{error}");
                    thread::sleep(backoff.get_or_insert_default().next_pause());
                }
            }
        }
    }

    fn pull(&mut self, wait: Duration) -> Result<Option<Snapshot>, Error> {
        let Some(body) = self.hub.snapshot(self.current, wait)? else { return Ok(None) };
        let snapshot =
            match self.folder.receive_if(body, self.current, |it| self.hub.vouch(it.signed().0, it.signed().1)) {
                Err(whorl_snapshot::Error::Older { found, current }) if found == current => return Ok(None),
                received => received.map_err(|cause| Error::BadSnapshot { hub: self.hub.to_string(), cause })?,
            };
        self.current = Some(snapshot.generation());
        let pruned = self.folder.prune(snapshot.generation(), Folder::KEEP);
        pruned.map_err(|cause| Error::Folder { path: self.folder.path().into(), cause })?;
        Ok(Some(snapshot))
    }
}
