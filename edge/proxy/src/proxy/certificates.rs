//! The edge's certificates, chosen by the name that a client asks for.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwap;
use futures_util::future::BoxFuture;
use rustls::ClientConfig;
use rustls::crypto::{CryptoProvider, aws_lc_rs};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::server::{ClientHello, ParsedCertificate, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use rustls_platform_verifier::BuilderVerifierExt;
use tokio_util::sync::CancellationToken;

use super::Acme;
use super::handshake::TlsServer;
use crate::Error;

const RELOAD_INTERVAL: Duration = Duration::from_secs(1);

pub enum Certificates {
    SelfSigned,
    /// Each is a chain and its key, which may be one file. The first also serves names that none is for.
    Files(Vec<[PathBuf; 2]>),
    Acme(Acme),
}

pub(super) struct Upkeep {
    /// Keeps them current for as long as it is polled.
    pub(super) task: BoxFuture<'static, ()>,
    /// If that task has yet to load the first one: cancelled once it has.
    pub(super) loaded: Option<CancellationToken>,
}

impl Certificates {
    pub(super) fn open(self) -> Result<(TlsServer, Upkeep), Error> {
        let mut protocols: Vec<&[u8]> = vec![b"h2", b"http/1.1", b"http/1.0"];
        let (resolver, upkeep): (Arc<dyn ResolvesServerCert>, Upkeep) = match self {
            Self::SelfSigned => {
                (Arc::new(Shelf(vec![self_signed()?.into()])), Upkeep { task: Box::pin(async {}), loaded: None })
            }
            Self::Files(files) => {
                let loaded = files.iter().map(|paths| Ok(Arc::new(load(paths)?).into()));
                let shelf = Arc::new(Shelf(loaded.collect::<Result<_, Error>>()?));
                (shelf.clone(), Upkeep { task: Box::pin(reload(shelf, files)), loaded: None })
            }
            Self::Acme(acme) => {
                protocols.push(super::acme::ALPN);
                acme.open()?
            }
        };
        Ok((TlsServer::new(&resolver, &protocols).map_err(|error| Error(error.to_string()))?, upkeep))
    }
}

/// Named, since the build has two.
fn provider() -> Arc<CryptoProvider> {
    Arc::new(aws_lc_rs::default_provider())
}

/// For the edge's own connections.
pub(super) fn client_config() -> Result<ClientConfig, rustls::Error> {
    let builder = ClientConfig::builder_with_provider(provider()).with_safe_default_protocol_versions()?;
    Ok(builder.with_platform_verifier()?.with_no_client_auth())
}

#[derive(Debug)]
struct Shelf(Vec<ArcSwap<CertifiedKey>>);

impl ResolvesServerCert for Shelf {
    fn resolve(&self, hello: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        let name = hello.server_name().filter(|_| self.0.len() > 1).and_then(|name| ServerName::try_from(name).ok());
        let fits = |key: &CertifiedKey| {
            let certificate = ParsedCertificate::try_from(key.cert.first()?).ok()?;
            rustls::client::verify_server_name(&certificate, name.as_ref()?).ok()
        };
        let mut keys = self.0.iter().map(ArcSwap::load_full);
        keys.find(|key| name.is_none() || fits(key).is_some()).or_else(|| self.0.first().map(ArcSwap::load_full))
    }
}

fn self_signed() -> Result<Arc<CertifiedKey>, Error> {
    let made = rcgen::generate_simple_self_signed(["localhost", "127.0.0.1", "::1"].map(String::from));
    let made = made.map_err(|error| Error(error.to_string()))?;
    let key = CertifiedKey::from_der(
        vec![made.cert.into()],
        PrivateKeyDer::Pkcs8(made.signing_key.serialize_der().into()),
        &provider(),
    );
    key.map(Arc::new).map_err(|error| Error(error.to_string()))
}

fn load([chain_path, key_path]: &[PathBuf; 2]) -> Result<CertifiedKey, Error> {
    let refusal = |path: &Path, cause: &dyn ToString| Error(format!("{}: {}", path.display(), cause.to_string()));
    let read = |path: &Path| {
        let bytes = fs::read(path).map_err(|error| refusal(path, &error))?;
        Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
    };
    let chain: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(read(chain_path)?.as_bytes()).collect();
    let chain = chain.ok().filter(|chain| !chain.is_empty());
    let chain = chain.ok_or_else(|| refusal(chain_path, &"it holds no certificate in PEM form"))?;
    let key = PrivateKeyDer::from_pem_slice(read(key_path)?.as_bytes());
    let help = "it holds no unencrypted private key in PEM form\n  help: give the key's file with --key";
    let key = key.map_err(|_| refusal(key_path, &help))?;
    CertifiedKey::from_der(chain, key, &provider()).map_err(|error| match error {
        rustls::Error::InconsistentKeys(_) => {
            refusal(key_path, &"the key is not that of the chain's first certificate")
        }
        error => refusal(chain_path, &error),
    })
}

/// A renewal writes two files, one after the other. Until both fit, the old pair stays.
async fn reload(shelf: Arc<Shelf>, files: Vec<[PathBuf; 2]>) {
    let mut troubles = vec![String::new(); files.len()];
    loop {
        tokio::time::sleep(RELOAD_INTERVAL).await;
        for ((paths, slot), trouble) in files.iter().zip(&shelf.0).zip(&mut troubles) {
            match load(paths) {
                Ok(key) if key.cert == slot.load().cert => trouble.clear(),
                Ok(key) => {
                    slot.store(Arc::new(key));
                    tracing::info!("{}: now in use", paths[0].display());
                }
                Err(Error(cause)) if std::mem::replace(trouble, cause.clone()) != cause => {
                    tracing::warn!("keeping the old certificate: {cause}");
                }
                Err(_) => {}
            }
        }
    }
}
