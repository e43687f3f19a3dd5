//! A chain with its key, and what its first certificate says.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;
use whorl_schemas::Timestamp;
use x509_parser::extensions::GeneralName;
use x509_parser::time::ASN1Time;

use super::provider;

pub(crate) struct Certificate {
    pub(crate) key: Arc<CertifiedKey>,
    /// In lower case. One may start with `*.`.
    pub(crate) names: Vec<String>,
    pub(crate) addresses: Vec<IpAddr>,
    pub(crate) not_before: Timestamp,
    pub(crate) not_after: Timestamp,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Flaw {
    #[error("it holds no certificate in PEM form")]
    NoChain,
    #[error("it holds no unencrypted private key in PEM form")]
    NoKey,
    #[error("the key is not that of the chain's first certificate")]
    WrongKey,
    #[error("{0}")]
    Unusable(String),
}

impl Certificate {
    pub(crate) fn from_pem(chain: &str, key: &str) -> Result<Self, Flaw> {
        let chain: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(chain.as_bytes()).collect();
        let chain = chain.ok().filter(|chain| !chain.is_empty()).ok_or(Flaw::NoChain)?;
        let key = PrivateKeyDer::from_pem_slice(key.as_bytes()).map_err(|_| Flaw::NoKey)?;
        let key = Arc::new(CertifiedKey::from_der(chain, key, &provider()).map_err(|error| match error {
            rustls::Error::InconsistentKeys(_) => Flaw::WrongKey,
            error => Flaw::Unusable(error.to_string()),
        })?);
        let (_, leaf) =
            x509_parser::parse_x509_certificate(&key.cert[0]).map_err(|it| Flaw::Unusable(it.to_string()))?;
        let alternatives = leaf.subject_alternative_name().ok().flatten();
        let alternatives = alternatives.iter().flat_map(|it| &it.value.general_names);
        let names = alternatives.clone().filter_map(|name| match name {
            GeneralName::DNSName(name) => Some(name.to_ascii_lowercase()),
            _ => None,
        });
        let addresses = alternatives.filter_map(|name| match *name {
            GeneralName::IPAddress(bytes) => {
                <[u8; 4]>::try_from(bytes).map(IpAddr::from).or(<[u8; 16]>::try_from(bytes).map(IpAddr::from)).ok()
            }
            _ => None,
        });
        let time = |time: ASN1Time| Timestamp::from_millis(time.timestamp().max(0).unsigned_abs() * 1000);
        Ok(Self {
            names: names.collect(),
            addresses: addresses.collect(),
            not_before: time(leaf.validity().not_before),
            not_after: time(leaf.validity().not_after),
            key: Arc::clone(&key),
        })
    }

    pub(crate) fn has_expired(&self, now: Timestamp) -> bool {
        now > self.not_after
    }

    pub(crate) fn lifetime(&self) -> Duration {
        self.not_after.since(self.not_before)
    }

    /// `host` may be a wildcard, which only the same wildcard covers.
    pub(crate) fn covers(&self, host: &str) -> bool {
        let parent = host.split_once('.').map(|(_, parent)| parent);
        self.names.iter().any(|name| name == host || (parent.is_some() && name.strip_prefix("*.") == parent))
    }
}
