//! The edge's certificates, chosen by the name that a client asks for.

mod certificate;
mod files;
mod key_pair;
mod shelf;
mod status;
#[cfg(test)]
mod tests;
mod wanted;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use std::{fmt, io, thread};

use arc_swap::ArcSwap;
use bytes::Bytes;
use hyper::Response;
use rustls::ClientConfig;
use rustls::crypto::{CryptoProvider, aws_lc_rs};
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use rustls_platform_verifier::BuilderVerifierExt;
use tokio_util::sync::CancellationToken;
use whorl_schemas::Timestamp;

pub(super) use self::certificate::Certificate;
use self::files::WatchedFiles;
pub use self::key_pair::{KeyPair, read_key_pair};
use self::shelf::Shelf;
pub use self::status::CertificateStatus;
use self::wanted::Checked;
pub use self::wanted::{CertificateSource, PreparedCertificates, SiteCertificate, WantedCertificates};
use super::acme::{self, Acme, AcmeSettings, Managed};
use super::handshake::TlsServer;
use crate::Error;

const REFRESH_INTERVAL: Duration = Duration::from_secs(1);

/// The store of an edge's certificates. Clones share it.
#[derive(Clone)]
pub struct Certificates(Arc<Store>);

struct Store {
    shelf: ArcSwap<Shelf>,
    stock: Mutex<Stock>,
    acme: Arc<Acme>,
    on_status: Box<dyn Fn(CertificateStatus) + Send + Sync>,
}

/// What the shelf is made from.
#[derive(Default)]
struct Stock {
    /// Those of the default come first.
    entries: Vec<Entry>,
    default_entries: usize,
    /// From ACME, for sets of names that are no longer wanted. When a site gains a host, its others keep a certificate.
    spares: Vec<Arc<Certificate>>,
    self_signed: Option<Arc<CertifiedKey>>,
    /// Whether some site is meant to be served with the self-signed one.
    wants_self_signed: bool,
    /// What each entry had on the shelf, and how many of those and of the spares had expired.
    shelved: Option<(Vec<Option<Arc<Certificate>>>, usize)>,
}

struct Entry {
    /// Of the sites that name it as theirs.
    hosts: Vec<String>,
    supply: Supply,
}

enum Supply {
    Files(Box<WatchedFiles>),
    Acme(Arc<Managed>),
}

impl Certificates {
    /// It holds none until a [`Self::commit`]. `on_status` is called after each commit, and then each second.
    pub fn new(settings: AcmeSettings, on_status: impl Fn(CertificateStatus) + Send + Sync + 'static) -> Self {
        Self(Arc::new(Store {
            shelf: ArcSwap::default(),
            stock: Mutex::default(),
            acme: Arc::new(Acme::new(settings)),
            on_status: Box::new(on_status),
        }))
    }

    /// Serves these from now on. What ACME has got or failed to get for the same names is kept.
    pub fn commit(&self, prepared: PreparedCertificates) {
        let store = &self.0;
        let mut stock = store.stock();
        let mut ordering = store.acme.replace_all();
        let entries = prepared.entries.into_iter().map(|(hosts, checked)| {
            let supply = match checked {
                Checked::Files(files) => Supply::Files(files),
                Checked::Acme(names) => Supply::Acme(ordering.keep(names)),
            };
            Entry { hosts, supply }
        });
        *stock = Stock {
            entries: entries.collect(),
            default_entries: prepared.default_entries,
            spares: ordering.finish(),
            self_signed: stock.self_signed.take().or(Some(prepared.self_signed)),
            wants_self_signed: prepared.wants_self_signed,
            shelved: None,
        };
        store.refresh(&mut stock);
    }

    /// The answer to an HTTP-01 validation, if this path has the token of one that this edge or its fleet awaits.
    pub(super) fn answer_validation(&self, path: &str) -> Option<Response<Bytes>> {
        self.0.acme.challenges.answer_http(path)
    }

    pub(super) fn resolver(&self) -> Arc<dyn ResolvesServerCert> {
        self.0.clone()
    }

    pub(super) fn tls_server(&self) -> Result<TlsServer, Error> {
        // A reload may bring the first site that uses ACME, so its protocol is always among them.
        let protocols: [&[u8]; 4] = [b"h2", b"http/1.1", b"http/1.0", acme::ALPN];
        TlsServer::new(&self.resolver(), &protocols).map_err(|error| Error(error.to_string()))
    }

    /// Watches files and renews certificates until `stop`. The authority's validations must get through from now on.
    pub(super) fn start(&self, stop: CancellationToken) -> io::Result<()> {
        let store = Arc::clone(&self.0);
        let keep_up = move || {
            while !stop.is_cancelled() {
                store.acme.start_if_wanted(&stop);
                thread::sleep(REFRESH_INTERVAL);
                let mut stock = store.stock();
                for entry in &mut stock.entries {
                    if let Supply::Files(files) = &mut entry.supply {
                        files.reload_if_changed();
                    }
                }
                store.refresh(&mut stock);
            }
        };
        thread::Builder::new().name("certificates".into()).spawn(keep_up).map(drop)
    }
}

impl Store {
    fn stock(&self) -> MutexGuard<'_, Stock> {
        self.stock.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn refresh(&self, stock: &mut Stock) {
        let now = Timestamp::now();
        let held: Vec<_> = stock.entries.iter().map(|entry| entry.supply.certificate()).collect();
        let expired = held.iter().flatten().chain(&stock.spares).filter(|it| it.has_expired(now)).count();
        let address = |certificate: &Option<Arc<Certificate>>| certificate.as_ref().map(Arc::as_ptr);
        let is_current = stock.shelved.as_ref().is_some_and(|(shelved, shelved_expired)| {
            *shelved_expired == expired && shelved.iter().map(address).eq(held.iter().map(address))
        });
        if !is_current {
            self.shelf.store(Arc::new(Shelf::new(stock, &held, now)));
        }
        (self.on_status)(CertificateStatus::of(self, stock, &held, now));
        stock.shelved = Some((held, expired));
    }
}

impl ResolvesServerCert for Store {
    fn resolve(&self, hello: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        if hello.alpn().is_some_and(|protocols| protocols.eq([acme::ALPN])) {
            return self.acme.challenges.answer_tls(hello.server_name()?);
        }
        self.shelf.load().choose(hello.server_name())
    }
}

impl fmt::Debug for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Certificates")
    }
}

impl Supply {
    fn certificate(&self) -> Option<Arc<Certificate>> {
        match self {
            Self::Files(files) => Some(Arc::clone(&files.certificate)),
            Self::Acme(managed) => managed.certificate(),
        }
    }
}

/// Named, since the build has two.
pub(super) fn provider() -> Arc<CryptoProvider> {
    Arc::new(aws_lc_rs::default_provider())
}

/// For the edge's own connections.
pub(super) fn client_config() -> Result<ClientConfig, rustls::Error> {
    let builder = ClientConfig::builder_with_provider(provider()).with_safe_default_protocol_versions()?;
    Ok(builder.with_platform_verifier()?.with_no_client_auth())
}
