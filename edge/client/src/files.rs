//! Keeps an edge supplied with the databases and lists that its hub hands out.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;
use std::{fs, io, thread};

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use whorl_atomic_file::write_atomically;

use crate::pull::LONG_POLL;
use crate::{Backoff, Error, Hub};

const MANIFEST_FILE: &str = "manifest.json";
/// A hub that refuses is an older one, which has no files, or wants a token. Neither changes soon.
const PAUSE_AFTER_REFUSAL: Duration = Duration::from_secs(30);

/// What a hub hands out. Its signature vouches for the files through their hashes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    /// The BLAKE3 hash of each file, in hex. With `None` the hub has no version yet, and an edge keeps its own.
    pub files: BTreeMap<String, Option<String>>,
}

/// A file's name in a [`Manifest`].
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SharedFile {
    Database(usize),
    /// By its file or URL, as the rules write it.
    List(String),
}

impl SharedFile {
    pub fn name(&self) -> String {
        match self {
            Self::Database(index) => format!("database:{index}"),
            Self::List(source) => format!("list:{source}"),
        }
    }

    /// `None` for a kind that only a later Whorl knows.
    fn named(name: &str) -> Option<Self> {
        match name.split_once(':')? {
            ("database", index) => index.parse().ok().map(Self::Database),
            ("list", source) => Some(Self::List(source.into())),
            _ => None,
        }
    }
}

pub struct FileFollower<F> {
    hub: Hub,
    folder: PathBuf,
    /// Puts a file into use, or with `None` out of it, or says why not.
    apply: F,
    in_use: BTreeMap<SharedFile, blake3::Hash>,
    etag: Option<String>,
}

impl<F: FnMut(&SharedFile, Option<Bytes>) -> Result<(), String>> FileFollower<F> {
    /// The files that `folder` keeps are in use on return.
    pub fn new(hub: Hub, folder: PathBuf, apply: F) -> Self {
        let stored = fs::read(folder.join(MANIFEST_FILE)).ok().and_then(|json| serde_json::from_slice(&json).ok());
        let mut follower = Self { hub, folder, apply, in_use: BTreeMap::new(), etag: None };
        for (file, hash) in files_in(&stored.unwrap_or_default()) {
            if let Some((hash, bytes)) = hash.and_then(|hash| Some((hash, follower.stored(hash)?))) {
                follower.put_to_use(file, hash, bytes);
            }
        }
        follower
    }

    pub fn follow(mut self) -> ! {
        let mut backoff = Backoff::default();
        loop {
            // The thread that pulls the rules says if the hub is away, or refuses this edge.
            match self.pull().inspect_err(|error| tracing::debug!("{error}")) {
                Ok(()) => backoff = Backoff::default(),
                Err(Error::Refused { .. }) => thread::sleep(PAUSE_AFTER_REFUSAL),
                Err(_) => thread::sleep(backoff.next_pause()),
            }
        }
    }

    fn pull(&mut self) -> Result<(), Error> {
        let Some(sent) = self.hub.manifest(self.etag.as_deref(), LONG_POLL)? else {
            // Something in between may answer at once instead of waiting.
            thread::sleep(Duration::from_millis(100));
            return Ok(());
        };
        match sent.body.and_then(|json| serde_json::from_slice(&json).map_err(|error| error.to_string())) {
            Ok(manifest) => self.catch_up(&files_in(&manifest))?,
            Err(cause) => tracing::warn!("the hub's databases and lists are refused, and those in use stay: {cause}"),
        }
        self.etag = Some(sent.etag);
        Ok(())
    }

    fn catch_up(&mut self, wanted: &BTreeMap<SharedFile, Option<blake3::Hash>>) -> Result<(), Error> {
        let before = self.in_use.clone();
        for (file, _) in self.in_use.extract_if(.., |file, _| !wanted.contains_key(file)) {
            _ = (self.apply)(&file, None);
        }
        let known = wanted.iter().filter_map(|(file, hash)| Some((file, (*hash)?)));
        let outcome = known.filter(|(file, hash)| before.get(file) != Some(hash)).try_for_each(|(file, hash)| {
            let bytes = self.hub.file(hash).inspect_err(|error| tracing::warn!("{}: {error}", file.name()))?;
            self.save(hash.to_hex().as_str(), &bytes);
            self.put_to_use(file.clone(), hash, bytes);
            Ok(())
        });
        if self.in_use != before {
            self.record();
        }
        outcome
    }

    fn put_to_use(&mut self, file: SharedFile, hash: blake3::Hash, bytes: Bytes) {
        match (self.apply)(&file, Some(bytes)) {
            Ok(()) => _ = self.in_use.insert(file, hash),
            Err(cause) => tracing::warn!("the hub's {} is not taken into use: {cause}", file.name()),
        }
    }

    fn stored(&self, hash: blake3::Hash) -> Option<Bytes> {
        let bytes = fs::read(self.folder.join(hash.to_hex().as_str())).ok()?;
        (blake3::hash(&bytes) == hash).then(|| bytes.into())
    }

    /// Writes down what is in use, and deletes the files that are not.
    fn record(&self) {
        let files = self.in_use.iter().map(|(file, hash)| (file.name(), Some(hash.to_string()))).collect();
        self.save(MANIFEST_FILE, &serde_json::to_vec(&Manifest { files }).unwrap_or_default());
        for entry in fs::read_dir(&self.folder).into_iter().flatten().flatten() {
            let hash = blake3::Hash::from_hex(entry.file_name().as_encoded_bytes());
            if hash.is_ok_and(|hash| !self.in_use.values().any(|used| *used == hash)) {
                _ = fs::remove_file(entry.path());
            }
        }
    }

    fn save(&self, name: &str, bytes: &[u8]) {
        let saved: io::Result<()> =
            fs::create_dir_all(&self.folder).and_then(|()| write_atomically(&self.folder.join(name), bytes));
        if let Err(error) = saved {
            tracing::warn!("{}: {error}; a restart will not find the hub's files", self.folder.display());
        }
    }
}

fn files_in(manifest: &Manifest) -> BTreeMap<SharedFile, Option<blake3::Hash>> {
    let hash = |hex: &Option<String>| blake3::Hash::from_hex(hex.as_ref()?).ok();
    manifest.files.iter().filter_map(|(name, hex)| Some((SharedFile::named(name)?, hash(hex)))).collect()
}
