//! The certificate of a hub or an intake, which is read again when its files change.

use std::path::{Path, PathBuf};
use std::sync::{Arc, PoisonError, RwLock};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use rustls::ServerConfig;
use rustls::crypto::aws_lc_rs;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use tokio_rustls::TlsAcceptor;
use whorl_service::health::Health;

use crate::access::text_of;
use crate::serve::Service;

const RELOAD_INTERVAL: Duration = Duration::from_secs(1);
const PART: &str = "hub-certificate";

#[derive(clap::Args)]
pub(crate) struct HubTlsFlags {
    /// Answer HTTPS on --listen with this chain, in PEM form. It is read again when it changes
    #[arg(long, env = "WHORL_HUB_CERT", value_name = "FILE")]
    hub_cert: Option<PathBuf>,
    /// Its private key [default: the one in that file]
    #[arg(long, env = "WHORL_HUB_KEY", value_name = "FILE", requires = "hub_cert")]
    hub_key: Option<PathBuf>,
}

#[derive(Debug)]
struct Certificate {
    chain: PathBuf,
    key: PathBuf,
    current: RwLock<Arc<CertifiedKey>>,
}

impl HubTlsFlags {
    pub(crate) fn start(&self, service: &Service) -> Result<Option<TlsAcceptor>> {
        let Some(chain) = self.hub_cert.clone() else { return Ok(None) };
        let key = self.hub_key.clone().unwrap_or_else(|| chain.clone());
        let current = RwLock::new(Arc::new(load_pair(&chain, &key)?));
        let certificate = Arc::new(Certificate { chain, key, current });
        let builder = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into());
        let builder = builder.with_safe_default_protocol_versions()?.with_no_client_auth();
        let mut config = builder.with_cert_resolver(certificate.clone());
        config.alpn_protocols = vec![b"http/1.1".into(), b"http/1.0".into()];
        let health = service.health.clone();
        std::thread::spawn(move || certificate.follow(&health));
        Ok(Some(Arc::new(config).into()))
    }
}

impl Certificate {
    /// It compares what the files hold, since a renewal may only move a link.
    fn follow(&self, health: &Health) -> ! {
        let mut trouble = None;
        loop {
            std::thread::sleep(RELOAD_INTERVAL);
            match load_pair(&self.chain, &self.key) {
                Ok(loaded) => {
                    trouble = None;
                    health.set_ready(PART);
                    let mut current = self.current.write().unwrap_or_else(PoisonError::into_inner);
                    if current.cert != loaded.cert {
                        tracing::info!("using the new certificate in {}", self.chain.display());
                        *current = Arc::new(loaded);
                    }
                }
                Err(error) => {
                    let cause = format!("keeping the old certificate: {error:#}");
                    if trouble.as_ref() != Some(&cause) {
                        tracing::warn!("{cause}");
                        health.set_degraded(PART, &cause);
                    }
                    trouble = Some(cause);
                }
            }
        }
    }
}

impl ResolvesServerCert for Certificate {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        Some(self.current.read().unwrap_or_else(PoisonError::into_inner).clone())
    }
}

fn load_pair(chain: &Path, key: &Path) -> Result<CertifiedKey> {
    let certificates: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(text_of(chain)?.as_bytes()).collect();
    let certificates = certificates.unwrap_or_default();
    ensure!(!certificates.is_empty(), "{}: it holds no certificate in PEM form", chain.display());
    let secret = PrivateKeyDer::from_pem_slice(text_of(key)?.as_bytes())
        .map_err(|_| anyhow!("{}: it holds no private key in PEM form, or only an encrypted one", key.display()))?;
    CertifiedKey::from_der(certificates, secret, &aws_lc_rs::default_provider()).with_context(|| {
        format!("the key in {} does not go with the certificate in {}", key.display(), chain.display())
    })
}
