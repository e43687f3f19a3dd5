//! The certificate of a hub or an intake, which is read again when its files change.

use std::path::PathBuf;
use std::sync::{Arc, PoisonError, RwLock};
use std::time::Duration;

use anyhow::Result;
use rustls::ServerConfig;
use rustls::crypto::aws_lc_rs;
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use tokio_rustls::TlsAcceptor;
use whorl_proxy::read_key_pair;
use whorl_service::health::Health;

use crate::serve::Service;

const RELOAD_INTERVAL: Duration = Duration::from_secs(1);
const KEY_FLAG: &str = "--hub-key";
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
    /// Of the chain, and of its key.
    paths: [PathBuf; 2],
    current: RwLock<Arc<CertifiedKey>>,
}

impl HubTlsFlags {
    pub(crate) fn start(&self, service: &Service) -> Result<Option<TlsAcceptor>> {
        let Some(chain) = self.hub_cert.clone() else { return Ok(None) };
        let key = self.hub_key.clone().unwrap_or_else(|| chain.clone());
        let paths = [chain, key];
        let current = RwLock::new(read_key_pair(&paths, KEY_FLAG)?);
        let certificate = Arc::new(Certificate { paths, current });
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
            match read_key_pair(&self.paths, KEY_FLAG) {
                Ok(loaded) => {
                    trouble = None;
                    health.set_ready(PART);
                    let mut current = self.current.write().unwrap_or_else(PoisonError::into_inner);
                    if current.cert != loaded.cert {
                        tracing::info!("using the new certificate in {}", self.paths[0].display());
                        *current = loaded;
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
