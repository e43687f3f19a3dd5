//! The answers to the validations that are under way, whether this edge or another of its fleet asked for them.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use aws_lc_rs::digest::{SHA256, digest};
use bytes::Bytes;
use hyper::Response;
use hyper::header::{CACHE_CONTROL, CONTENT_TYPE};
use rcgen::{CertificateParams, CustomExtension, KeyPair};
use rustls::pki_types::PrivateKeyDer;
use rustls::sign::CertifiedKey;
use serde::{Deserialize, Serialize};
use whorl_schemas::Timestamp;

use super::lock;
use crate::proxy::certificates::provider;

const HTTP_PREFIX: &str = "/.well-known/acme-challenge/";
/// Longer than an order may take, by a margin for the edges' clocks.
const LIFETIME: Duration = Duration::from_secs(600);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum AcmeChallenge {
    #[serde(rename = "tls-alpn-01")]
    TlsAlpn01,
    #[serde(rename = "http-01")]
    Http01,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Proof {
    pub(super) challenge: AcmeChallenge,
    pub(super) name: String,
    pub(super) token: String,
    pub(super) key_authorization: String,
    pub(super) made: Timestamp,
}

#[derive(Default)]
pub(crate) struct Challenges {
    by_token: Mutex<HashMap<String, (Timestamp, Bytes)>>,
    by_name: Mutex<HashMap<String, (Timestamp, Arc<CertifiedKey>)>>,
}

impl Challenges {
    pub(super) fn add(&self, proofs: &[Proof]) {
        for proof in proofs.iter().filter(|proof| is_fresh(proof.made)) {
            match proof.challenge {
                AcmeChallenge::Http01 => {
                    put(&self.by_token, &proof.token, proof.made, proof.key_authorization.clone().into())
                }
                AcmeChallenge::TlsAlpn01 => match certificate_for(proof) {
                    Ok(key) => put(&self.by_name, &proof.name, proof.made, Arc::new(key)),
                    Err(error) => tracing::warn!("ACME: cannot answer the validation of {}: {error}", proof.name),
                },
            }
        }
    }

    /// Any other token may be that of the origin's own ACME client.
    pub(crate) fn answer_http(&self, path: &str) -> Option<Response<Bytes>> {
        let answer = get(&self.by_token, path.strip_prefix(HTTP_PREFIX)?)?;
        let response = Response::builder().header(CONTENT_TYPE, "text/plain").header(CACHE_CONTROL, "no-store");
        response.body(answer).ok()
    }

    pub(crate) fn answer_tls(&self, name: &str) -> Option<Arc<CertifiedKey>> {
        get(&self.by_name, name)
    }
}

impl AcmeChallenge {
    pub(super) fn other(self) -> Self {
        match self {
            Self::TlsAlpn01 => Self::Http01,
            Self::Http01 => Self::TlsAlpn01,
        }
    }
}

impl fmt::Display for AcmeChallenge {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::TlsAlpn01 => "tls-alpn-01",
            Self::Http01 => "http-01",
        })
    }
}

fn is_fresh(made: Timestamp) -> bool {
    Timestamp::now().since(made) < LIFETIME
}

fn put<T>(answers: &Mutex<HashMap<String, (Timestamp, T)>>, key: &str, made: Timestamp, answer: T) {
    let mut answers = lock(answers);
    answers.retain(|_, (made, _)| is_fresh(*made));
    answers.insert(key.into(), (made, answer));
}

fn get<T: Clone>(answers: &Mutex<HashMap<String, (Timestamp, T)>>, key: &str) -> Option<T> {
    lock(answers).get(key).filter(|(made, _)| is_fresh(*made)).map(|(_, answer)| answer.clone())
}

/// As RFC 8737 describes it.
fn certificate_for(proof: &Proof) -> Result<CertifiedKey, Box<dyn std::error::Error>> {
    let mut parameters = CertificateParams::new([proof.name.clone()])?;
    let hash = digest(&SHA256, proof.key_authorization.as_bytes());
    parameters.custom_extensions.push(CustomExtension::new_acme_identifier(hash.as_ref()));
    let key = KeyPair::generate()?;
    let certificate = parameters.self_signed(&key)?;
    // `CertifiedKey::from_der` would refuse the extension, which is critical.
    let key = provider().key_provider.load_private_key(PrivateKeyDer::Pkcs8(key.serialize_der().into()))?;
    Ok(CertifiedKey::new(vec![certificate.into()], key))
}
