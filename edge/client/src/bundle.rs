//! Keeps an edge supplied with the hub's rules, and tells the hub which it runs.

use std::path::PathBuf;
use std::time::Duration;
use std::{fs, thread};

use whorl_atomic_file::write_atomically;

use crate::hub::Duty;
use crate::pull::LONG_POLL;
use crate::{Backoff, Error, Hub};

pub struct BundleFollower<F> {
    hub: Hub,
    edge: String,
    file: PathBuf,
    /// Puts a bundle into use and gives its version, or says why not.
    apply: F,
    running: Option<u64>,
    trouble: String,
    /// Of the last that came, refused or not.
    etag: Option<String>,
}

impl<F: FnMut(&[u8]) -> Result<u64, String>> BundleFollower<F> {
    /// The last good bundle, which `file` keeps, is in use on return.
    pub fn new(hub: Hub, edge: String, file: PathBuf, mut apply: F) -> Self {
        let stored = fs::read(&file).ok().map(|bundle| apply(&bundle));
        let running = stored.and_then(|it| it.inspect_err(|cause| tracing::warn!("{}: {cause}", file.display())).ok());
        Self { hub, edge, file, apply, running, trouble: String::new(), etag: None }
    }

    pub fn follow(mut self) -> ! {
        let mut backoff = Backoff::default();
        loop {
            match self.pull(LONG_POLL) {
                Ok(()) => {
                    self.hub.note_success(Duty::Pull);
                    backoff = Backoff::default();
                }
                Err(error) => {
                    if !self.hub.note_refusal(Duty::Pull, &error) {
                        tracing::warn!("{error}");
                    }
                    thread::sleep(backoff.next_pause());
                }
            }
        }
    }

    fn pull(&mut self, wait: Duration) -> Result<(), Error> {
        let running = self.running.map(|version| version.to_string()).unwrap_or_default();
        let report = [("edge", &*self.edge), ("running", &running), ("trouble", &self.trouble)];
        let Some(sent) = self.hub.bundle(self.etag.as_deref(), wait, report)? else {
            // Something in between may answer at once instead of waiting.
            thread::sleep(Duration::from_millis(100));
            return Ok(());
        };
        self.etag = Some(sent.etag);
        match sent.body.and_then(|bundle| Ok(((self.apply)(&bundle)?, bundle))) {
            Ok((version, bundle)) => {
                tracing::info!("running version {version} of the hub's rules");
                self.running = Some(version);
                self.trouble = String::new();
                if let Err(error) = write_atomically(&self.file, &bundle) {
                    tracing::warn!("{}: {error}; a restart will not find these rules", self.file.display());
                }
            }
            Err(cause) => {
                tracing::warn!("the hub's rules are refused, and those in use stay: {cause}");
                self.trouble = cause.chars().take(300).collect();
            }
        }
        Ok(())
    }
}
