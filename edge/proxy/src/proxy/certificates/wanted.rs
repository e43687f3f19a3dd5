//! The certificates that an edge is to have, and the checks on them.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use rustls::pki_types::{PrivateKeyDer, ServerName};
use rustls::sign::CertifiedKey;

use super::files::WatchedFiles;
use super::provider;
use crate::Error;

/// Let's Encrypt's limit.
const MAX_ACME_NAMES: usize = 100;
const NO_WILDCARDS: &str = "an authority gives a wildcard only for a proof in DNS, which Whorl cannot make";

#[derive(Clone, Debug, Default)]
pub struct WantedCertificates {
    /// Each is a chain and its key, which may be one file. The first also serves names that no certificate is for.
    pub files: Vec<[PathBuf; 2]>,
    /// The names of one certificate from ACME, which is the default if there are no files. With neither, the default is
    /// self-signed.
    pub acme_names: Vec<String>,
    pub sites: Vec<SiteCertificate>,
}

#[derive(Clone, Debug)]
pub struct SiteCertificate {
    /// Exact names, or `*.name`.
    pub hosts: Vec<String>,
    /// With none, each host gets any certificate that is for it, or else the default.
    pub source: Option<CertificateSource>,
}

#[derive(Clone, Debug)]
pub enum CertificateSource {
    /// The chain and its key, which may be one file.
    Files([PathBuf; 2]),
    /// One certificate for all the site's exact names.
    Acme,
}

pub struct PreparedCertificates {
    /// For the operator: hosts that their site's certificate will not cover.
    pub warnings: Vec<String>,
    /// Each with the hosts that it is assigned to.
    pub(super) entries: Vec<(Vec<String>, Checked)>,
    pub(super) default_entries: usize,
    pub(super) self_signed: Arc<CertifiedKey>,
    pub(super) wants_self_signed: bool,
}

pub(super) enum Checked {
    Files(Box<WatchedFiles>),
    /// In the order in which they were given.
    Acme(Vec<String>),
}

/// Sites that name the same files, or the same set of names, share an entry.
#[derive(Default)]
struct Entries {
    list: Vec<(Vec<String>, Checked)>,
    by_files: HashMap<[PathBuf; 2], usize>,
    by_names: HashMap<Vec<String>, usize>,
}

impl WantedCertificates {
    /// Reads and checks the files. It changes nothing, and needs no runtime and no network.
    pub fn prepare(&self) -> Result<PreparedCertificates, Error> {
        let mut entries = Entries::default();
        let mut warnings = Vec::new();
        for paths in &self.files {
            entries.add_files(paths)?;
        }
        if !self.acme_names.is_empty() {
            entries.add_names(normal(&self.acme_names))?;
        }
        let default_entries = entries.list.len();
        for site in &self.sites {
            let hosts = normal(&site.hosts);
            let position = match &site.source {
                None => continue,
                Some(CertificateSource::Files(paths)) => entries.add_files(paths)?,
                Some(CertificateSource::Acme) => {
                    let names: Vec<_> = hosts.iter().filter(|host| !host.starts_with('*')).cloned().collect();
                    entries.add_names(if names.is_empty() { hosts.clone() } else { names })?
                }
            };
            let (assigned, checked) = &mut entries.list[position];
            warnings.extend(hosts.iter().filter_map(|host| checked.warning_on(host)));
            assigned.extend(hosts);
        }
        let has_site_without = self.sites.is_empty() || self.sites.iter().any(|site| site.source.is_none());
        Ok(PreparedCertificates {
            warnings,
            entries: entries.list,
            default_entries,
            self_signed: self_signed()?,
            wants_self_signed: default_entries == 0 && has_site_without,
        })
    }
}

impl PreparedCertificates {
    pub fn uses_acme(&self) -> bool {
        self.entries.iter().any(|(_, checked)| matches!(checked, Checked::Acme(_)))
    }
}

impl Entries {
    fn add_files(&mut self, paths: &[PathBuf; 2]) -> Result<usize, Error> {
        let position = *self.by_files.entry(paths.clone()).or_insert(self.list.len());
        if position == self.list.len() {
            self.list.push((Vec::new(), Checked::Files(Box::new(WatchedFiles::open(paths)?))));
        }
        Ok(position)
    }

    fn add_names(&mut self, names: Vec<String>) -> Result<usize, Error> {
        check_for_acme(&names)?;
        let position = *self.by_names.entry(super::acme::as_set(&names)).or_insert(self.list.len());
        if position == self.list.len() {
            self.list.push((Vec::new(), Checked::Acme(names)));
        }
        Ok(position)
    }
}

impl Checked {
    fn warning_on(&self, host: &str) -> Option<String> {
        match self {
            Self::Files(files) => (matches!(ServerName::try_from(host), Ok(ServerName::DnsName(_)) | Err(_))
                && !files.certificate.covers(host))
            .then(|| format!("the certificate in {} is not for {host}", files.paths[0].display())),
            Self::Acme(_) => host
                .starts_with('*')
                .then(|| format!("the certificate from ACME will not be for {host}: {NO_WILDCARDS}")),
        }
    }
}

fn normal(names: &[String]) -> Vec<String> {
    names.iter().map(|name| name.trim().trim_end_matches('.').to_lowercase()).collect()
}

fn check_for_acme(names: &[String]) -> Result<(), Error> {
    let Some(first) = names.first() else { return Err(Error("ACME needs a name to get a certificate for".into())) };
    if names.len() > MAX_ACME_NAMES {
        let count = names.len();
        return Err(Error(format!(
            "{first} is one of {count} names, and a certificate from ACME has {MAX_ACME_NAMES}"
        )));
    }
    for name in names {
        let cause = match ServerName::try_from(&**name) {
            Ok(ServerName::DnsName(_)) => continue,
            Ok(_) => "it is an address, not a domain name".into(),
            Err(_) if name.starts_with('*') => format!("{NO_WILDCARDS}\n  help: list each name, or give files"),
            Err(_) if !name.is_ascii() => "it is not ASCII\n  help: give the form that starts with xn--".into(),
            Err(_) => "expected a domain name such as shop.example, with no scheme or port".into(),
        };
        return Err(Error(format!("ACME cannot get a certificate for {name:?}: {cause}")));
    }
    Ok(())
}

fn self_signed() -> Result<Arc<CertifiedKey>, Error> {
    let made = rcgen::generate_simple_self_signed(["localhost", "127.0.0.1", "::1"].map(String::from));
    let made = made.map_err(|error| Error(error.to_string()))?;
    let key = PrivateKeyDer::Pkcs8(made.signing_key.serialize_der().into());
    let key = CertifiedKey::from_der(vec![made.cert.into()], key, &provider());
    key.map(Arc::new).map_err(|error| Error(error.to_string()))
}
