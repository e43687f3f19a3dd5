//! Signed requests, from the specification and from a signer that writes its signature base by hand.

mod directories;
mod replays;
mod verification;

use aws_lc_rs::signature::{Ed25519KeyPair, KeyPair};
use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use serde_json::{Value, json};
use whorl_bot_auth::{KeySet, Signer, UnusableKeys};
use whorl_schemas::{Request, Timestamp};

const AUTHORITY: (&str, &str) = (r#""@authority""#, "shop.example");
const PARAMETERS: &str = r#";created=1000;expires=1060;keyid="k";tag="web-bot-auth""#;

struct Bot(Ed25519KeyPair);

/// The values of `Signature-Input` and `Signature`.
struct Signed {
    input: String,
    signature: String,
}

impl Bot {
    fn new() -> Self {
        Self(Ed25519KeyPair::generate().unwrap())
    }

    fn jwk(&self) -> Value {
        json!({"kty": "OKP", "crv": "Ed25519", "kid": "k", "x": BASE64_URL_SAFE_NO_PAD.encode(self.0.public_key())})
    }

    fn listed(&self, name: &str, directory: Option<&str>) -> Signer {
        signer(name, directory, &[self.jwk()])
    }

    fn sign(&self, label: &str, components: &[(&str, &str)], parameters: &str) -> Signed {
        Signed::by(|base| self.0.sign(base).as_ref().to_vec(), label, components, parameters)
    }
}

impl Signed {
    fn by(sign: impl Fn(&[u8]) -> Vec<u8>, label: &str, components: &[(&str, &str)], parameters: &str) -> Self {
        let names: Vec<_> = components.iter().map(|(name, _)| *name).collect();
        let input = format!("({}){parameters}", names.join(" "));
        let lines: String = components.iter().map(|(name, value)| format!("{name}: {value}\n")).collect();
        let bytes = sign(format!("{lines}\"@signature-params\": {input}").as_bytes());
        Self { input: format!("{label}={input}"), signature: format!("{label}=:{}:", BASE64_STANDARD.encode(bytes)) }
    }

    fn headers(&self) -> Vec<(&str, &str)> {
        vec![("signature-input", &self.input), ("signature", &self.signature)]
    }
}

fn signer(name: &str, directory: Option<&str>, jwks: &[Value]) -> Signer {
    let directory = directory.map(|url| url.parse().unwrap());
    Signer { name: name.into(), directory, keys: KeySet::from_jwks(jwks, UnusableKeys::Refuse).unwrap() }
}

fn request<'a>(headers: &'a [(&'a str, &'a str)]) -> Request<'a> {
    let mut request = Request::default();
    request.method = Some("GET");
    request.host = Some("shop.example");
    request.path = Some("/");
    request.headers = Some(headers);
    request
}

fn second(seconds: u64) -> Timestamp {
    Timestamp::from_millis(seconds * 1000)
}
