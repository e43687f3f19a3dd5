//! Whether a request bears a valid signature of a known signer.

use std::time::Duration;

use whorl_schemas::{Request, Timestamp};

use crate::base::signature_base;
use crate::key::Key;
use crate::signature::Signature;
use crate::{DirectoryUrl, KeySet};

/// How far ahead a signer's clock may be.
const MAX_CLOCK_SKEW: Duration = Duration::from_secs(30);

/// A bot whose keys the owner trusts.
#[derive(Clone, Debug, PartialEq)]
pub struct Signer {
    pub name: String,
    /// What its `Signature-Agent` must name. With `None`, that may be anything but another signer's directory.
    pub directory: Option<DirectoryUrl>,
    pub keys: KeySet,
}

/// Why a signed request is not verified.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    /// A header cannot be read, lacks a required parameter, is past a limit, or has a component of an unknown kind.
    Malformed,
    /// It has another tag, or does not cover the authority and its own `Signature-Agent`.
    Scope,
    /// The directory is not listed, or lacks the key.
    UnknownKey,
    /// The signature or its key has expired, or is not valid yet.
    OutOfDate,
    /// The key did not sign this request.
    Mismatch,
}

/// A signature that holds, unless it is a replay. [`Nonces`](crate::Nonces) tells that.
#[derive(Debug)]
pub struct Valid<'a> {
    pub signer: &'a Signer,
    pub(crate) created: Timestamp,
    pub(crate) nonce: Option<String>,
    pub(crate) base: String,
}

/// It allocates nothing.
#[inline]
pub fn is_signed(request: &Request<'_>) -> bool {
    request.header("signature-input").is_some()
}

/// The request's valid signatures, of which there is at least one. Otherwise, what is wrong with the first.
pub fn verify<'a>(request: &Request<'_>, signers: &'a [Signer], now: Timestamp) -> Result<Vec<Valid<'a>>, Failure> {
    if signers.is_empty() {
        return Err(Failure::UnknownKey);
    }
    let mut valid = Vec::new();
    let mut first_failure = None;
    for signature in Signature::all_in(request)? {
        match signature.and_then(|signature| verify_one(request, signature, signers, now)) {
            Ok(signature) => valid.push(signature),
            Err(failure) => first_failure = first_failure.or(Some(failure)),
        }
    }
    if valid.is_empty() { Err(first_failure.unwrap_or(Failure::Scope)) } else { Ok(valid) }
}

/// The cryptography comes last, since it costs the most.
fn verify_one<'a>(
    request: &Request<'_>,
    signature: Signature,
    signers: &'a [Signer],
    now: Timestamp,
) -> Result<Valid<'a>, Failure> {
    if !signature.covers_authority() {
        return Err(Failure::Scope);
    }
    let directory = signature.directory(request)?;
    let (signer, key) = find_key(signers, directory.as_ref(), &signature.key_id).ok_or(Failure::UnknownKey)?;
    if now > signature.expires || signature.created.since(now) > MAX_CLOCK_SKEW || !key.is_valid_at(now) {
        return Err(Failure::OutOfDate);
    }
    let base = signature_base(request, &signature.input)?;
    let is_keys_algorithm = signature.algorithm.is_none_or(|algorithm| algorithm == key.algorithm());
    if !(is_keys_algorithm && key.has_signed(base.as_bytes(), &signature.bytes)) {
        return Err(Failure::Mismatch);
    }
    Ok(Valid { signer, created: signature.created, nonce: signature.nonce, base })
}

/// One directory's key never speaks for another directory.
fn find_key<'a>(signers: &'a [Signer], named: Option<&DirectoryUrl>, id: &str) -> Option<(&'a Signer, &'a Key)> {
    let is_named =
        |signer: &Signer| signer.directory.as_ref().zip(named).is_some_and(|(own, named)| own.is_same(named));
    let is_listed = signers.iter().any(is_named);
    let may_sign =
        |signer: &&Signer| if is_listed { is_named(signer) } else { named.is_none() || signer.directory.is_none() };
    signers.iter().filter(may_sign).find_map(|signer| Some((signer, signer.keys.find(id)?)))
}
