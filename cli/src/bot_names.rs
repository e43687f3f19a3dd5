//! Keeps the DNS names of bots' addresses across a restart.

use std::path::PathBuf;
use std::time::Duration;
use std::{fs, thread};

use serde::{Deserialize, Serialize};
use whorl_atomic_file::write_atomically;
use whorl_scorer::Scorer;
use whorl_scorer::internal::CachedNames;

use crate::serve::Service;

const FORMAT: u32 = 1;
const INTERVAL: Duration = Duration::from_secs(5);

#[derive(Serialize, Deserialize)]
struct File {
    format: u32,
    names: CachedNames,
}

/// The file is only a cache, so one that cannot be read is started afresh.
pub(crate) fn keep(service: &mut Service, scorer: Scorer, path: PathBuf) {
    let stored = fs::read(&path).ok().and_then(|json| serde_json::from_slice::<File>(&json).ok());
    scorer.restore_names(stored.filter(|file| file.format == FORMAT).map(|file| file.names).unwrap_or_default());
    let mut saved = File { format: FORMAT, names: scorer.cached_names() };
    service.spawn_thread(move || {
        loop {
            thread::sleep(INTERVAL);
            let names = scorer.cached_names();
            if names != saved.names {
                saved.names = names;
                if let Err(error) = write_atomically(&path, &serde_json::to_vec(&saved)?) {
                    tracing::warn!("{}: {error}; a restart will look bots up again", path.display());
                }
            }
        }
    });
}
