//! Certificates from an ACME authority.

use std::path::PathBuf;
use std::sync::Arc;

use rustls::server::ResolvesServerCert;

use super::certificates::Upkeep;
use crate::Error;

pub(super) const ALPN: &[u8] = b"acme-tls/1";

pub struct Acme {
    pub domains: Vec<String>,
    pub email: Option<String>,
    pub directory: String,
    /// For the account's key and the certificate, so that a restart orders no new one.
    pub folder: PathBuf,
}

impl Acme {
    pub(super) fn open(self) -> Result<(Arc<dyn ResolvesServerCert>, Upkeep), Error> {
        Err(Error("ACME is being moved to another library".into()))
    }
}
