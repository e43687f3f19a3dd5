//! The key with which a hub signs its snapshots and rules. A snapshot's header and a JSON object start differently, so
//! neither's signature can pass for the other's.

use std::sync::Arc;

use aws_lc_rs::signature::{Ed25519KeyPair, KeyPair};
use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::pki_types::pem::PemObject;

#[derive(Clone)]
pub struct SigningKey(Arc<Ed25519KeyPair>);

impl SigningKey {
    pub fn from_pem(pem: &str) -> Result<Self, &'static str> {
        let der = PrivatePkcs8KeyDer::from_pem_slice(pem.as_bytes()).ok();
        let pair = der.and_then(|der| Ed25519KeyPair::from_pkcs8_maybe_unchecked(der.secret_pkcs8_der()).ok());
        pair.map(|pair| Self(pair.into()))
            .ok_or("it holds no Ed25519 private key\n  help: `openssl genpkey -algorithm ed25519` makes one")
    }

    pub fn id(&self) -> String {
        blake3::hash(self.0.public_key().as_ref()).to_hex()[..8].into()
    }

    pub fn sign(&self, message: &[u8]) -> [u8; 64] {
        self.0.sign(message).as_ref().try_into().expect("Ed25519's signatures have this size")
    }
}
