//! Certificates from an ACME authority, which checks the name by TLS-ALPN-01 on the edge's own port.

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;
use std::sync::Arc;

use futures_util::StreamExt;
use rustls::server::ResolvesServerCert;
use rustls_acme::caches::DirCache;
use rustls_acme::{AcmeConfig, EventOk};
use tokio_util::sync::CancellationToken;

use super::certificates::{Upkeep, client_config};
use crate::Error;

pub struct Acme {
    pub domains: Vec<String>,
    pub email: Option<String>,
    pub directory: String,
    /// For the account's key and the certificate, so that a restart orders no new one.
    pub folder: PathBuf,
}

impl Acme {
    pub(super) fn open(self) -> Result<(Arc<dyn ResolvesServerCert>, Upkeep), Error> {
        let created = DirBuilder::new().recursive(true).mode(0o700).create(&self.folder);
        created.map_err(|error| Error(format!("{}: {error}", self.folder.display())))?;
        let tls = client_config().map_err(|error| Error(format!("ACME: {error}")))?;
        let domains: Vec<_> = self.domains.iter().map(|it| it.trim().trim_end_matches('.').to_lowercase()).collect();
        let mut state = AcmeConfig::new_with_client_config(&domains, Arc::new(tls))
            .directory(self.directory)
            .contact(self.email.map(|email| format!("mailto:{email}")))
            .cache(DirCache::new(self.folder))
            .state();
        let resolver = state.resolver();
        let loaded = CancellationToken::new();
        let on_first_event = loaded.clone();
        let task = async move {
            while let Some(event) = state.next().await {
                on_first_event.cancel();
                match event {
                    Ok(EventOk::DeployedCachedCert) => tracing::info!("ACME: using the stored certificate"),
                    Ok(EventOk::DeployedNewCert) => {
                        tracing::info!("ACME: got a certificate for {}", domains.join(", "))
                    }
                    Ok(_) => {}
                    Err(error) => tracing::warn!("ACME: {error}; trying again later"),
                }
            }
        };
        Ok((resolver, Upkeep { task: Box::pin(task), loaded: Some(loaded) }))
    }
}
