//! A copy of all that a hub cannot make again. It is the same for a data folder and for Kafka, so it can go back to
//! either.

mod file;
mod folder;
mod topics;

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use whorl_schemas::Timestamp;
use whorl_service::kafka::Settings;

pub use self::file::starts_like_backup;
use self::folder::Staged;
use crate::Version;
use crate::ledger::{Entry, Ledger, Record, Unreadable};

/// The name in a data folder of the key that `--signing-key` gave.
pub const SIGNING_KEY: &str = "signing-key.pem";

#[derive(Serialize, Deserialize)]
pub struct Backup {
    made_ms: u64,
    /// The log of rules, corrections, models and tokens. An edge's folder has none.
    records: Option<Vec<Vec<u8>>>,
    hash_key: Option<Vec<u8>>,
    /// By their paths in a data folder.
    files: BTreeMap<String, Vec<u8>>,
}

/// Where a deployment keeps its state. With Kafka, the records and the hash key are there and not in the folder.
pub struct Place<'a> {
    pub data: Option<&'a Path>,
    pub kafka: Option<&'a Settings>,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{}: {cause}", path.display())]
    Disk { path: PathBuf, cause: io::Error },
    #[error(transparent)]
    Store(#[from] crate::Error),
    #[error("the rules' history cannot be used: {0}")]
    Record(Unreadable),
    #[error("{0}")]
    Refused(String),
}

impl Error {
    fn at(path: &Path) -> impl Fn(io::Error) -> Self {
        move |cause| Self::Disk { path: path.into(), cause }
    }
}

impl Backup {
    /// The hub may be running. What is damaged is left out, with a warning.
    pub fn take(from: &Place<'_>, signing_key: Option<Vec<u8>>) -> Result<Self, Error> {
        let made_ms = Timestamp::now().as_millis();
        let mut files = from.data.map(folder::read_files).transpose()?.unwrap_or_default();
        files.extend(signing_key.map(|key| (SIGNING_KEY.into(), key)));
        let (records, hash_key) = match (from.kafka, from.data) {
            (Some(kafka), _) => topics::read(kafka)?,
            (None, Some(data)) => folder::read_records_and_key(data)?,
            (None, None) => (None, None),
        };
        Ok(Self { made_ms, records: records.map(mended).transpose()?, hash_key, files })
    }

    /// Nothing may be using the place. With `replace`, a folder's state is moved aside, and this returns where to.
    pub fn restore(&self, to: &Place<'_>, replace: bool) -> Result<Option<PathBuf>, Error> {
        let mut files: BTreeMap<_, _> = self.files.iter().map(|(name, bytes)| (name.clone(), &bytes[..])).collect();
        let mut closing = Vec::new();
        if let Some(records) = &self.records {
            let replaced = to.data.filter(|_| replace && to.kafka.is_none()).map(folder::ledger_in);
            closing = self.closing_records(&ledger_of(records)?, replaced.flatten());
        }
        if to.kafka.is_none() {
            files.extend(
                folder::names_of_records().zip(self.records.iter().flatten().chain(&closing).map(|it| &it[..])),
            );
            files.extend(self.hash_key.as_deref().map(|key| (folder::HASH_KEY.into(), key)));
        }
        // What goes to Kafka cannot be taken back, so all else is made ready first.
        let staged = to.data.map(|data| Staged::new(data, &files, replace)).transpose()?;
        if let Some(kafka) = to.kafka {
            topics::write(kafka, self.records.as_deref().unwrap_or_default(), &closing, self.hash_key.as_deref())?;
        }
        staged.map_or(Ok(None), Staged::put_in_place)
    }

    /// An edge refuses a policy that was issued before its own, so the restored one is issued anew. A token that has
    /// been revoked since the backup stays so, if the history that is `replaced` still tells.
    fn closing_records(&self, ledger: &Ledger, replaced: Option<Ledger>) -> Vec<Vec<u8>> {
        let current = ledger.current();
        let version = Version {
            version: current.version + 1,
            when: Timestamp::now(),
            why: format!("restored from the backup of {}", self.made()),
            changes: vec!["restored".into()],
            policy: current.policy.clone(),
            ..Version::default()
        };
        let revocations = ledger.tokens.valid().filter_map(|(hash, _)| {
            Some(Entry::Revocation { hash: hash.clone(), act: replaced.as_ref()?.tokens.0.get(hash)?.revoked.clone()? })
        });
        let last_issued = replaced.as_ref().map_or(0, |replaced| replaced.issued);
        let version = Record::at(version.when.max(Timestamp::from_millis(last_issued + 1)), Entry::Version(version));
        revocations.map(Record::new).chain([version]).map(|record| record.to_json()).collect()
    }

    pub fn made(&self) -> Timestamp {
        Timestamp::from_millis(self.made_ms)
    }

    /// Whether it is of a hub whose rules are elsewhere. An edge has none to keep.
    pub fn lacks_rules(&self) -> bool {
        self.records.is_none() && folder::OF_HUBS.iter().any(|name| self.files.contains_key(*name))
    }

    pub fn has_tokens(&self) -> bool {
        self.ledger().is_some_and(|ledger| ledger.tokens.valid().next().is_some())
    }

    /// The files and folders that it has for a data folder, other than the records and the hash key.
    pub fn file_names(&self) -> Vec<&str> {
        let mut names: Vec<_> = self.files.keys().filter_map(|name| name.split('/').next()).collect();
        names.dedup();
        names
    }

    /// All that it holds, in words.
    pub fn contents(&self) -> Vec<String> {
        let of_ledger = self.ledger().into_iter().flat_map(|ledger| {
            let counts = [
                (ledger.versions.len() - 1, "version"),
                (ledger.corrections.len(), "correction"),
                (ledger.models.len(), "model"),
                (ledger.tokens.valid().count(), "token"),
            ];
            counts.map(|(count, noun)| format!("{count} {noun}{}", if count == 1 { "" } else { "s" }))
        });
        let key = self.hash_key.as_ref().map(|_| folder::HASH_KEY);
        of_ledger.chain(key.into_iter().chain(self.file_names()).map(Into::into)).collect()
    }

    fn ledger(&self) -> Option<Ledger> {
        ledger_of(self.records.as_ref()?).ok()
    }
}

fn ledger_of(records: &[Vec<u8>]) -> Result<Ledger, Error> {
    let mut ledger = Ledger::new();
    for (position, record) in (0..).zip(records) {
        ledger.apply(record, position).map_err(Error::Record)?;
    }
    Ok(ledger)
}

/// A log with no damaged record, which adds up to the same. A lost version gets the stand-in that a hub shows for it.
fn mended(records: Vec<Vec<u8>>) -> Result<Vec<Vec<u8>>, Error> {
    let mut ledger = Ledger::new();
    let mut sound = Vec::new();
    for (position, record) in (0..).zip(records) {
        let versions_before = ledger.versions.len();
        match ledger.apply(&record, position) {
            Ok(()) => {
                let stand_ins = ledger.versions[versions_before..].split_last().map_or(&[][..], |(_, rest)| rest);
                sound.extend(stand_ins.iter().map(|it| Record::at(it.when, Entry::Version(it.clone())).to_json()));
                sound.push(record);
            }
            Err(cause @ Unreadable::Newer(_)) => return Err(Error::Record(cause)),
            Err(cause) => {
                tracing::warn!("record {position} of the rules' history is left out: {cause}");
                ledger.lost.push(cause.to_string());
            }
        }
    }
    Ok(sound)
}
