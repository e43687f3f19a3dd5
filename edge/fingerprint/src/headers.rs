//! The order of a request's headers.

use std::fmt;

use sha2::{Digest, Sha256};

/// These come and go with the page and the request, and say nothing about the program.
const PASSING: [&str; 9] = [
    "authorization",
    "cache-control",
    "content-length",
    "content-type",
    "cookie",
    "origin",
    "pragma",
    "range",
    "referer",
];

/// A hash of the order in which a client sends its headers, shown as 16 hex digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct HeaderSignature(u64);

impl HeaderSignature {
    /// The start of SHA-256 over the names, in lower case and joined by commas. Pseudo-headers, `if-*` and the others
    /// that depend on the request, such as `cookie` and `referer`, are left out. This allocates nothing.
    pub fn of(names: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Self {
        let mut hasher = Sha256::new();
        let mut separator = "";
        for name in names {
            let name = name.as_ref();
            let is_passing = name.starts_with(b":")
                || name.get(..3).is_some_and(|start| start.eq_ignore_ascii_case(b"if-"))
                || PASSING.iter().any(|passing| passing.as_bytes().eq_ignore_ascii_case(name));
            if !is_passing {
                hasher.update(std::mem::replace(&mut separator, ","));
                name.iter().for_each(|letter| hasher.update([letter.to_ascii_lowercase()]));
            }
        }
        Self(hasher.finalize()[..8].iter().fold(0, |number, byte| number << 8 | u64::from(*byte)))
    }
}

impl fmt::Display for HeaderSignature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}
