//! One public key, read from a JSON Web Key (RFC 7517).

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};
use whorl_schemas::Timestamp;

/// The members that a verifier needs. A private key's secret is not among them, so it is never stored or passed on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Jwk {
    #[serde(flatten)]
    members: Members,
    #[serde(skip_serializing_if = "Option::is_none")]
    kid: Option<String>,
    #[serde(default, deserialize_with = "unix_seconds", skip_serializing_if = "Option::is_none")]
    nbf: Option<u64>,
    #[serde(default, deserialize_with = "unix_seconds", skip_serializing_if = "Option::is_none")]
    exp: Option<u64>,
    #[serde(rename = "use", skip_serializing_if = "Option::is_none")]
    purpose: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kty", rename_all = "UPPERCASE")]
enum Members {
    Okp { crv: String, x: String },
    Ec { crv: String, x: String, y: String },
    Rsa { n: String, e: String },
}

#[derive(Clone, Debug, PartialEq)]
enum Material {
    Ed25519(Vec<u8>),
    /// An uncompressed point.
    P256(Vec<u8>),
    Rsa {
        modulus: Vec<u8>,
        exponent: Vec<u8>,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Key {
    pub(crate) jwk: Jwk,
    material: Material,
    thumbprint: String,
}

impl Key {
    pub(crate) fn new(jwk: Jwk) -> Result<Self, String> {
        if let Some(purpose) = jwk.purpose.as_ref().filter(|purpose| *purpose != "sig") {
            return Err(format!("its `use` is {purpose:?}, not \"sig\""));
        }
        let material = Material::of(&jwk.members)?;
        Ok(Self { thumbprint: material.thumbprint(), material, jwk })
    }

    /// The specification asks for the thumbprint, but some signers send their directory's own label.
    pub(crate) fn has_id(&self, id: &str) -> bool {
        self.thumbprint == id || self.jwk.kid.as_deref() == Some(id)
    }

    pub(crate) fn is_valid_at(&self, now: Timestamp) -> bool {
        let second = now.as_millis() / 1000;
        self.jwk.nbf.is_none_or(|start| start <= second) && self.jwk.exp.is_none_or(|end| second <= end)
    }

    /// As a signature's `alg` names it. The key decides the algorithm, never the request.
    pub(crate) fn algorithm(&self) -> &'static str {
        match self.material {
            Material::Ed25519(_) => "ed25519",
            Material::P256(_) => "ecdsa-p256-sha256",
            Material::Rsa { .. } => "rsa-pss-sha512",
        }
    }

    #[cfg(feature = "crypto")]
    pub(crate) fn has_signed(&self, message: &[u8], signature: &[u8]) -> bool {
        use aws_lc_rs::signature::{
            ECDSA_P256_SHA256_FIXED, ED25519, RSA_PSS_2048_8192_SHA512, RsaPublicKeyComponents, UnparsedPublicKey,
        };

        let outcome = match &self.material {
            Material::Ed25519(key) => UnparsedPublicKey::new(&ED25519, key).verify(message, signature),
            Material::P256(key) => UnparsedPublicKey::new(&ECDSA_P256_SHA256_FIXED, key).verify(message, signature),
            Material::Rsa { modulus, exponent } => {
                RsaPublicKeyComponents { n: modulus, e: exponent }.verify(&RSA_PSS_2048_8192_SHA512, message, signature)
            }
        };
        outcome.is_ok()
    }

    #[cfg(not(feature = "crypto"))]
    pub(crate) fn has_signed(&self, _message: &[u8], _signature: &[u8]) -> bool {
        false
    }
}

impl Material {
    const COORDINATE_BYTES: usize = 32;
    const UNCOMPRESSED: u8 = 4;

    fn of(members: &Members) -> Result<Self, String> {
        match members {
            Members::Okp { crv, x } if crv == "Ed25519" => Ok(Self::Ed25519(Self::coordinate("x", x)?)),
            Members::Ec { crv, x, y } if crv == "P-256" => Ok(Self::P256(
                [vec![Self::UNCOMPRESSED], Self::coordinate("x", x)?, Self::coordinate("y", y)?].concat(),
            )),
            Members::Okp { crv, .. } | Members::Ec { crv, .. } => {
                Err(format!("its curve is {crv:?}, not Ed25519 or P-256"))
            }
            Members::Rsa { n, e } => {
                let modulus = Self::integer("n", n)?;
                let bits = modulus.len() * 8;
                if !(2048..=8192).contains(&bits) {
                    return Err(format!("it has {bits} bits, not 2048 to 8192"));
                }
                Ok(Self::Rsa { modulus, exponent: Self::integer("e", e)? })
            }
        }
    }

    fn coordinate(name: &str, text: &str) -> Result<Vec<u8>, String> {
        match decode(name, text)? {
            bytes if bytes.len() == Self::COORDINATE_BYTES => Ok(bytes),
            bytes => Err(format!("its `{name}` has {} bytes, not {}", bytes.len(), Self::COORDINATE_BYTES)),
        }
    }

    fn integer(name: &str, text: &str) -> Result<Vec<u8>, String> {
        Ok(decode(name, text)?.into_iter().skip_while(|byte| *byte == 0).collect())
    }

    /// RFC 7638's.
    fn thumbprint(&self) -> String {
        let encode = |bytes: &[u8]| BASE64_URL_SAFE_NO_PAD.encode(bytes);
        let json = match self {
            Self::Ed25519(x) => format!(r#"{{"crv":"Ed25519","kty":"OKP","x":"{}"}}"#, encode(x)),
            Self::P256(point) => {
                let (x, y) = point[1..].split_at(Self::COORDINATE_BYTES);
                format!(r#"{{"crv":"P-256","kty":"EC","x":"{}","y":"{}"}}"#, encode(x), encode(y))
            }
            Self::Rsa { modulus, exponent } => {
                format!(r#"{{"e":"{}","kty":"RSA","n":"{}"}}"#, encode(exponent), encode(modulus))
            }
        };
        encode(&Sha256::digest(json))
    }
}

/// Directories also give times with a fraction, in milliseconds, or as text.
fn unix_seconds<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<u64>, D::Error> {
    let text = match Value::deserialize(deserializer)? {
        Value::Null => return Ok(None),
        Value::String(text) => text,
        other => other.to_string(),
    };
    let time: Timestamp = text.parse().map_err(serde::de::Error::custom)?;
    Ok(Some(time.as_millis() / 1000))
}

fn decode(name: &str, text: &str) -> Result<Vec<u8>, String> {
    BASE64_URL_SAFE_NO_PAD.decode(text.trim_end_matches('=')).map_err(|_| format!("its `{name}` is not base64url"))
}
