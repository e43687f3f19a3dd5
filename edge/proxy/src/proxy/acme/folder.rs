//! What ACME keeps on disk. The files of keys and certificates have the names and the forms that every release has read.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::fs::{self, DirBuilder, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use aws_lc_rs::digest::{Context, SHA256};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use serde::Serialize;
use serde::de::DeserializeOwned;
use whorl_schemas::Timestamp;

use super::Certificate;

const CERTIFICATE_PREFIX: &str = "cached_cert_";

pub(super) struct Folder {
    /// Empty if the edge has no folder for data.
    path: PathBuf,
    directory: String,
    contact: Option<String>,
}

/// A certificate, and its key and chain as they are stored.
#[derive(Clone)]
pub(super) struct Issued {
    pub(super) certificate: Arc<Certificate>,
    pub(super) pem: Arc<str>,
}

impl Issued {
    pub(super) fn from_pem(pem: &str) -> Result<Self, String> {
        let certificate = Certificate::from_pem(pem, pem).map_err(|flaw| flaw.to_string())?;
        Ok(Self { certificate: Arc::new(certificate), pem: pem.into() })
    }
}

impl Folder {
    pub(super) fn new(path: Option<PathBuf>, directory: String, contact: Option<String>) -> Self {
        Self { path: path.unwrap_or_default(), directory, contact }
    }

    /// It differs between authorities, so a certificate from a staging one is never taken for the real one.
    pub(super) fn id_of(&self, parts: &[String]) -> String {
        let mut hash = Context::new(&SHA256);
        for part in parts {
            hash.update(part.as_bytes());
            hash.update(&[0]);
        }
        hash.update(self.directory.as_bytes());
        BASE64_URL_SAFE_NO_PAD.encode(hash.finish())
    }

    /// Its key, in PKCS #8.
    pub(super) fn account_file(&self) -> PathBuf {
        self.path.join(format!("cached_account_{}", self.id_of(self.contact.as_slice())))
    }

    pub(super) fn budget_file(&self) -> PathBuf {
        self.path.join(format!("budget_{}.json", self.id_of(self.contact.as_slice())))
    }

    pub(super) fn certificate_file(&self, names: &[String]) -> PathBuf {
        self.path.join(format!("{CERTIFICATE_PREFIX}{}", self.id_of(names)))
    }

    pub(super) fn record_file(&self, names: &[String]) -> PathBuf {
        self.path.join(format!("record_{}.json", self.id_of(names)))
    }

    pub(super) fn read_certificate(&self, file: &Path) -> Option<Issued> {
        self.read(file, |bytes| Issued::from_pem(&encoding_rs::UTF_8.decode(bytes).0))
    }

    pub(super) fn read_json<T: DeserializeOwned + Default>(&self, file: &Path) -> T {
        self.read(file, |bytes| serde_json::from_slice(bytes).map_err(|error| error.to_string())).unwrap_or_default()
    }

    /// All of it can be made again, so a damaged file is only worth a warning.
    pub(super) fn read<T>(&self, file: &Path, parse: impl FnOnce(&[u8]) -> Result<T, String>) -> Option<T> {
        let parsed = match fs::read(file) {
            Ok(bytes) => parse(&bytes),
            Err(error) if error.kind() == io::ErrorKind::NotFound => return None,
            Err(error) => Err(error.to_string()),
        };
        parsed.inspect_err(|cause| tracing::warn!("ACME: passing over {}: {cause}", file.display())).ok()
    }

    /// Those that have not expired, newest first.
    pub(super) fn certificates_but(&self, files: &HashSet<PathBuf>) -> Vec<Arc<Certificate>> {
        let entries = fs::read_dir(&self.path).into_iter().flatten().flatten();
        let others = entries
            .filter(|entry| entry.file_name().as_encoded_bytes().starts_with(CERTIFICATE_PREFIX.as_bytes()))
            .filter(|entry| !files.contains(&entry.path()));
        let mut found: Vec<_> = others.filter_map(|it| Some(self.read_certificate(&it.path())?.certificate)).collect();
        found.retain(|certificate| !certificate.has_expired(Timestamp::now()));
        found.sort_by_key(|certificate| Reverse(certificate.not_before));
        found
    }

    pub(super) fn write_json(&self, file: &Path, value: &impl Serialize) -> Result<(), String> {
        self.write(file, &serde_json::to_vec(value).map_err(|error| error.to_string())?)
    }

    /// It logs a failure too.
    pub(super) fn write(&self, file: &Path, bytes: &[u8]) -> Result<(), String> {
        if self.path.as_os_str().is_empty() {
            return Err("there is no folder for certificates; give --data".into());
        }
        let write = || {
            DirBuilder::new().recursive(true).mode(0o700).create(&self.path)?;
            let mut unfinished = whorl_atomic_file::unfinished_in(&self.path)?;
            unfinished.as_file().set_permissions(Permissions::from_mode(0o600))?;
            unfinished.write_all(bytes)?;
            whorl_atomic_file::finish(unfinished, file)
        };
        let written = write().map_err(|error| format!("cannot write in {}: {error}", self.path.display()));
        written.inspect_err(|cause| tracing::warn!("ACME: {cause}"))
    }
}
