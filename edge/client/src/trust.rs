//! What a client shows a hub, and what it wants to see.

use aws_lc_rs::signature::{ED25519, UnparsedPublicKey};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, SubjectPublicKeyInfoDer};

/// For writing, for reading, and the admin's.
pub type Tokens = [Option<String>; 3];
/// Reads the tokens anew. `None` if it cannot.
pub type TokenSource = fn() -> Option<Tokens>;

#[derive(Clone, Default)]
pub struct Trust {
    pub write_token: Option<String>,
    pub read_token: Option<String>,
    pub admin_token: Option<String>,
    /// It is asked after each 401.
    pub token_source: Option<TokenSource>,
    /// In place of the system's.
    pub authorities: Option<Authorities>,
    /// With it, only snapshots and rules that are signed with its private key are taken.
    pub public_key: Option<PublicKey>,
}

#[derive(Clone)]
pub struct Authorities(pub(crate) ureq::tls::RootCerts);

impl Authorities {
    pub fn from_pem(pem: &str) -> Result<Self, &'static str> {
        let found: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(pem.as_bytes()).collect();
        let found = found.ok().filter(|found| !found.is_empty()).ok_or("it holds no certificate in PEM form")?;
        Ok(Self(found.iter().map(|der| ureq::tls::Certificate::from_der(der).to_owned()).into()))
    }
}

#[derive(Clone)]
pub struct PublicKey(Vec<u8>);

impl PublicKey {
    /// How RFC 8410 starts every Ed25519 public key.
    const PREFIX: &[u8] = b"\x30\x2a\x30\x05\x06\x03\x2b\x65\x70\x03\x21\x00";

    pub fn from_pem(pem: &str) -> Result<Self, &'static str> {
        let der = SubjectPublicKeyInfoDer::from_pem_slice(pem.as_bytes()).ok();
        der.and_then(|der| Some(Self(der.strip_prefix(Self::PREFIX)?.into())))
            .ok_or("it holds no Ed25519 public key\n  help: `openssl pkey -in KEY -pubout` prints the signing key's")
    }

    pub(crate) fn check(&self, message: &[u8], signature: Option<&[u8]>) -> Result<(), &'static str> {
        let signature = signature.ok_or("it is not signed; give the hub --signing-key")?;
        let key = UnparsedPublicKey::new(&ED25519, &self.0);
        key.verify(message, signature).map_err(|_| "it was altered, or signed with another key")
    }
}
