//! Functions of one value. Each takes time in proportion to that value's length.

use ipnet::IpNet;
use sha2::{Digest, Sha256};

use super::coding::{Base64, Percent};
use super::json::{self, Step};
use super::replace::Replacement;
use crate::expression::field::{Type, map};
use crate::expression::value::{Bytes, Owned, Value};

#[derive(Debug)]
pub(super) enum Transform {
    /// The value as a string, and then this.
    Append(Vec<u8>),
    Network {
        v4_bits: u8,
        v6_bits: u8,
    },
    DecodeBase64,
    EncodeBase64(Base64),
    JsonInteger(Vec<Step>),
    JsonString(Vec<Step>),
    RemoveArguments(Vec<Vec<u8>>),
    RemoveBytes(Vec<u8>),
    Replace(Replacement),
    Sha256,
    /// A negative index counts from the end.
    Substring(i32, Option<i32>),
    UrlDecode(Percent),
}

impl Transform {
    pub(super) fn kind(&self) -> Type {
        match self {
            Self::Network { .. } => Type::Address,
            Self::JsonInteger(_) => Type::Number,
            _ => Type::Text,
        }
    }

    /// How many times longer than its input the result can be, rounded up.
    pub(super) fn growth(&self) -> usize {
        match self {
            Self::EncodeBase64(_) => 2,
            Self::Replace(replacement) => replacement.growth(),
            _ => 1,
        }
    }

    pub(super) fn apply(&self, value: Value<'_>) -> Option<Owned> {
        let text = value.text().unwrap_or_default();
        Some(Owned::Text(match self {
            Self::Append(suffix) => {
                let mut out = Bytes::new();
                value.write_to(&mut out);
                out.extend_from_slice(suffix);
                out
            }
            Self::Network { v4_bits, v6_bits } => {
                let Value::Address(address) = value else { return None };
                let network = IpNet::new(address, if address.is_ipv4() { *v4_bits } else { *v6_bits }).ok()?;
                return Some(Value::Address(network.network()).into());
            }
            Self::DecodeBase64 => Base64::decode(text)?,
            Self::EncodeBase64(base64) => base64.encode(text)?,
            Self::JsonInteger(steps) => return json::integer(text, steps).map(|integer| Owned::number(integer as f64)),
            Self::JsonString(steps) => json::string(text, steps)?,
            Self::RemoveArguments(names) => without_arguments(text, names),
            Self::RemoveBytes(unwanted) => text.iter().copied().filter(|byte| !unwanted.contains(byte)).collect(),
            Self::Replace(replacement) => replacement.apply(text),
            Self::Sha256 => Bytes::from_slice(&Sha256::digest(text)),
            Self::Substring(start, end) => {
                let offset = |index: i32| match index.unsigned_abs() as usize {
                    bytes if index < 0 => text.len().saturating_sub(bytes),
                    bytes => bytes.min(text.len()),
                };
                Bytes::from_slice(text.get(offset(*start)..end.map_or(text.len(), offset)).unwrap_or_default())
            }
            Self::UrlDecode(percent) => percent.decode(text),
        }))
    }
}

fn without_arguments(query: &[u8], names: &[Vec<u8>]) -> Bytes {
    let is_kept = |argument: &&[u8]| names.iter().all(|name| name != map::pair(argument).0);
    let mut out = Bytes::new();
    for argument in query.split(|byte| *byte == b'&').filter(is_kept) {
        out.extend_from_slice(argument);
        out.push(b'&');
    }
    out.pop();
    out
}
