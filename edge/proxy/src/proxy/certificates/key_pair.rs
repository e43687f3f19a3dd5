//! The certificate of a server that is no edge.

use std::net::IpAddr;
use std::path::PathBuf;
use std::sync::Arc;

use rustls::sign::CertifiedKey;
use whorl_protect::CertificateReport;
use whorl_schemas::Timestamp;

use super::Certificate;
use super::files::load_with_help;
use super::status::state_of;
use crate::Error;

pub struct KeyPair {
    certificate: Certificate,
    chain_file: String,
}

/// A chain and its key. `key_flag` is the one that names the key's file.
pub fn read_key_pair(paths: &[PathBuf; 2], key_flag: &str) -> Result<KeyPair, Error> {
    Ok(KeyPair { certificate: load_with_help(paths, key_flag)?, chain_file: paths[0].display().to_string() })
}

impl KeyPair {
    pub fn key(&self) -> &Arc<CertifiedKey> {
        &self.certificate.key
    }

    /// In lower case. One may start with `*.`.
    pub fn names(&self) -> &[String] {
        &self.certificate.names
    }

    pub fn addresses(&self) -> &[IpAddr] {
        &self.certificate.addresses
    }

    /// `trouble` is why what the files now hold is not in use.
    pub fn report(&self, trouble: Option<&str>, now: Timestamp) -> CertificateReport {
        let mut names = self.names().iter().cloned().chain(self.addresses().iter().map(IpAddr::to_string));
        CertificateReport {
            name: names.next().unwrap_or_else(|| "no name".into()),
            other_names: names.count(),
            file: Some(self.chain_file.clone()),
            state: state_of(Some(&self.certificate), trouble.is_some(), now),
            expires: Some(self.certificate.not_after),
            trouble: trouble.and_then(|it| it.lines().next()).map(Into::into),
            ..CertificateReport::default()
        }
    }
}
