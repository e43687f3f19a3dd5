//! A certificate in the operator's files, which are read again when they change.

use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use whorl_schemas::Timestamp;

use super::certificate::{Certificate, Flaw};
use crate::Error;

const MAX_FILE_BYTES: u64 = 1 << 20;
/// File times are coarse, so a file that changed this recently may change again and look the same.
const SETTLED_AFTER_SECONDS: u64 = 2;

/// The inode, the size and the time of the last change.
type Stamp = (u64, u64, i64, i64);

pub(super) struct WatchedFiles {
    /// The chain and its key, which may be one file.
    pub(super) paths: [PathBuf; 2],
    pub(super) certificate: Arc<Certificate>,
    /// Why what the files now hold is not in use.
    pub(super) trouble: Option<String>,
    /// From before they were last read.
    stamps: [Option<Stamp>; 2],
}

impl WatchedFiles {
    pub(super) fn open(paths: &[PathBuf; 2]) -> Result<Self, Error> {
        let stamps = stamps_of(paths);
        Ok(Self { certificate: Arc::new(load(paths)?), paths: paths.clone(), trouble: None, stamps })
    }

    /// A renewal writes two files, one after the other. Until both fit, the old pair stays.
    pub(super) fn reload_if_changed(&mut self) {
        let stamps = stamps_of(&self.paths);
        if stamps == self.stamps && !stamps.contains(&None) && self.trouble.is_none() {
            return;
        }
        self.stamps = stamps;
        match load(&self.paths) {
            Ok(certificate) => {
                self.trouble = None;
                if certificate.key.cert != self.certificate.key.cert {
                    self.certificate = Arc::new(certificate);
                    tracing::info!("{}: now in use", self.paths[0].display());
                }
            }
            Err(Error(cause)) => {
                if self.trouble.as_ref() != Some(&cause) {
                    tracing::warn!("keeping the old certificate: {cause}");
                }
                self.trouble = Some(cause);
            }
        }
    }
}

fn stamps_of(paths: &[PathBuf; 2]) -> [Option<Stamp>; 2] {
    let now = (Timestamp::now().as_millis() / 1000).cast_signed();
    paths.each_ref().map(|path| {
        let file = fs::metadata(path).ok().filter(|file| now.abs_diff(file.ctime()) > SETTLED_AFTER_SECONDS)?;
        Some((file.ino(), file.len(), file.ctime(), file.ctime_nsec()))
    })
}

fn load(paths: &[PathBuf; 2]) -> Result<Certificate, Error> {
    load_with_help(paths, "--key, or a site's `key`")
}

pub(super) fn load_with_help([chain, key]: &[PathBuf; 2], key_flag: &str) -> Result<Certificate, Error> {
    Certificate::from_pem(&read(chain)?, &read(key)?).map_err(|flaw| match flaw {
        Flaw::NoKey => refusal(key, format!("{flaw}\n  help: give the key's file with {key_flag}")),
        Flaw::WrongKey => refusal(key, flaw),
        Flaw::NoChain | Flaw::Unusable(_) => refusal(chain, flaw),
    })
}

fn read(path: &Path) -> Result<String, Error> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes));
    if read.map_err(|error| refusal(path, error))? as u64 > MAX_FILE_BYTES {
        return Err(refusal(path, format!("a certificate's file may have {MAX_FILE_BYTES} bytes")));
    }
    // The parser of PEM takes no blanks around a line, and pasted text often has some.
    Ok(encoding_rs::UTF_8.decode(&bytes).0.split(['\r', '\n']).flat_map(|line| [line.trim(), "\n"]).collect())
}

fn refusal(path: &Path, cause: impl ToString) -> Error {
    Error(format!("{}: {}", path.display(), cause.to_string()))
}
