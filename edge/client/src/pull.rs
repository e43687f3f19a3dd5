use std::path::Path;
use std::time::Duration;
use std::{fs, thread};

use whorl_snapshot::Snapshot;
use whorl_snapshot::internal::Folder;

use crate::hub::Duty;
use crate::{Backoff, Error, Hub};

/// Under the minute after which proxies tend to cut a silent connection.
pub(crate) const LONG_POLL: Duration = Duration::from_secs(25);

/// Keeps a folder supplied with a hub's newest snapshot. Nothing gets a name in it before it has been checked.
pub struct Puller {
    hub: Hub,
    folder: Folder,
    /// The folder's newest.
    current: Option<Snapshot>,
    /// Whether the last pull went well. After any fault, the whole file is the way out.
    takes_changes: bool,
}

impl Puller {
    pub fn new(hub: Hub, folder: &Path) -> Result<Self, Error> {
        fs::create_dir_all(folder).map_err(|cause| Error::Folder { path: folder.into(), cause })?;
        let folder = Folder::new(folder);
        let newest = folder.open_newest(|path, error| tracing::warn!("{}: {error}", path.display()));
        Ok(Self { hub, folder, current: newest.ok(), takes_changes: true })
    }

    /// Fetches the hub's snapshot if it is not the one in the folder. `None` if it is.
    pub fn pull_once(&mut self) -> Result<Option<&Snapshot>, Error> {
        // With an empty folder, it is worth waiting for a hub that has just started.
        let wait = if self.current.is_none() { LONG_POLL } else { Duration::ZERO };
        let tried_changes = self.takes_changes;
        let is_new = match self.pull(wait) {
            Err(Error::BadSnapshot { cause: whorl_snapshot::Error::OnlyChanges { .. }, .. }) if tried_changes => {
                self.pull(wait)?
            }
            pulled => pulled?,
        };
        Ok(self.current.as_ref().filter(|_| is_new))
    }

    /// Follows the hub for ever. Whatever goes wrong, the folder keeps its last good snapshot.
    pub fn follow(mut self) -> ! {
        // `None` while all is well.
        let mut backoff = Some(Backoff::default());
        loop {
            match self.pull(LONG_POLL).inspect(|_| self.hub.note_success(Duty::Pull)) {
                Ok(true) if backoff.take().is_some() => {
                    tracing::info!("following {} from generation {}", self.hub, self.generation().unwrap_or(0));
                }
                Ok(true) => {}
                // A cache or a plain file server in between answers at once instead of waiting.
                Ok(false) => thread::sleep(Duration::from_millis(500)),
                Err(error) => {
                    if !self.hub.note_refusal(Duty::Pull, &error) {
                        tracing::warn!("{error}");
                    }
                    thread::sleep(backoff.get_or_insert_default().next_pause());
                }
            }
        }
    }

    fn generation(&self) -> Option<u64> {
        self.current.as_ref().map(Snapshot::generation)
    }

    /// Says whether there was a newer one.
    fn pull(&mut self, wait: Duration) -> Result<bool, Error> {
        // Someone may have emptied the folder, and changes alone would be of no use there.
        let has_whole = self.folder.files().is_ok_and(|files| !files.is_empty());
        let takes_changes = self.takes_changes && has_whole && self.folder.last_generation() >= self.generation();
        let Some(body) = self.hub.snapshot(self.generation(), takes_changes, wait)? else { return Ok(false) };
        self.takes_changes = false;
        match self.folder.receive(body, &mut self.current, |message, signature| self.hub.vouch(message, signature)) {
            Err(whorl_snapshot::Error::Older { found, current }) if found == current => return Ok(false),
            received => received.map_err(|cause| Error::BadSnapshot { hub: self.hub.to_string(), cause })?,
        }
        let tidied = self.current.as_ref().map_or(Ok(false), |current| self.folder.tidy(current));
        if tidied.map_err(|cause| Error::Folder { path: self.folder.path().into(), cause })? {
            // From the new whole file, so that the deleted ones are no longer mapped.
            self.current = Snapshot::open(self.folder.path()).ok().or(self.current.take());
        }
        self.takes_changes = true;
        Ok(true)
    }
}
