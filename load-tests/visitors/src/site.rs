//! Connections to a site that is served on a port of 127.0.0.1.

use std::net::{Ipv4Addr, TcpStream};
use std::sync::Arc;
use std::time::Duration;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};

/// Only a run that fails waits this long.
pub(crate) const PATIENCE: Duration = Duration::from_secs(120);

pub type Tls = StreamOwned<ClientConnection, TcpStream>;

/// For `localhost`.
pub struct Certificate {
    /// With its key.
    pub pem: String,
    roots: Arc<RootCertStore>,
}

#[derive(Clone)]
pub struct Site {
    pub port: u16,
    roots: Arc<RootCertStore>,
}

impl Certificate {
    /// With the certificate of the authority that has signed it, which a browser can be told to trust.
    pub fn with_authority() -> (Self, String) {
        let mut authority = CertificateParams::default();
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        authority.distinguished_name.push(DnType::CommonName, "authority");
        let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
        let key = KeyPair::generate().unwrap();
        let own = CertificateParams::new(["localhost".to_owned()]).unwrap().signed_by(&key, &authority).unwrap();
        let mut roots = RootCertStore::empty();
        roots.add(authority.der().clone()).unwrap();
        (Self { pem: own.pem() + &key.serialize_pem(), roots: roots.into() }, authority.pem())
    }

    /// A self-signed one.
    pub fn generate() -> Self {
        Self::for_names(&["localhost".to_owned()])
    }

    pub fn for_names(names: &[String]) -> Self {
        let made = rcgen::generate_simple_self_signed(names).unwrap();
        let mut roots = RootCertStore::empty();
        roots.add(made.cert.der().clone()).unwrap();
        Self { pem: made.cert.pem() + &made.signing_key.serialize_pem(), roots: roots.into() }
    }

    pub fn site_on(&self, port: u16) -> Site {
        Site { port, roots: Arc::clone(&self.roots) }
    }
}

impl Site {
    pub fn url(&self, path: &str) -> String {
        format!("https://127.0.0.1:{}{path}", self.port)
    }

    pub fn tcp(&self) -> TcpStream {
        connect(self.port)
    }

    /// The handshake happens at the first read or write.
    pub fn tls_over(&self, stream: TcpStream, protocol: &str) -> Tls {
        let config = Arc::new(self.client_config(protocol));
        StreamOwned::new(ClientConnection::new(config, "localhost".try_into().unwrap()).unwrap(), stream)
    }

    pub(crate) fn client_config(&self, protocol: &str) -> ClientConfig {
        let builder = ClientConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
        let builder = builder.with_safe_default_protocol_versions().unwrap();
        let mut config = builder.with_root_certificates(Arc::clone(&self.roots)).with_no_client_auth();
        config.alpn_protocols = vec![protocol.into()];
        config
    }
}

pub(crate) fn connect(port: u16) -> TcpStream {
    rlimit::increase_nofile_limit(u64::MAX).unwrap();
    let stream = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    stream.set_write_timeout(Some(PATIENCE)).unwrap();
    stream.set_nodelay(true).unwrap();
    stream
}
