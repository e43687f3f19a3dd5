//! Reads a JA4, and explains a malformed one.

use whorl_schemas::wire::Reason;
use whorl_schemas::{Ja4, Ja4Error};

use crate::Skip;
use crate::value::Value;

#[inline(always)]
pub(crate) fn ja4_of(value: &Value<'_>) -> Result<Ja4, Skip> {
    match value {
        Value::Text(text) => text
            .trim_ascii()
            .parse::<Ja4>()
            .map_err(|cause| Skip::new(Reason::BadJa4, likely_cause(text.trim_ascii(), cause)).at_value(text)),
        value => Err(Skip::new(Reason::BadJa4, "a JA4 is text").at_value(value)),
    }
}

/// The ways in which producers are known to get a JA4 wrong.
#[cold]
fn likely_cause(text: &str, error: Ja4Error) -> String {
    let parts: Vec<_> = text.split('_').collect();
    let is_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    let likely = match parts[..] {
        [hash] if hash.len() == 32 && hash.bytes().all(|byte| byte.is_ascii_hexdigit()) => {
            return "this looks like a JA3 hash, which cannot be turned into a JA4; log the JA4 instead".into();
        }
        [start, ..] if start.to_ascii_lowercase().contains("http") => {
            "the producer writes the whole ALPN value, where its first and last character belong (h1 for http/1.1)"
        }
        [start, _, _] if text.len() == 38 && start.len() == 12 && !start.get(4..10).is_some_and(is_digits) => {
            "the producer writes four ALPN characters, where two belong"
        }
        [start, _, _] if matches!(start.len(), 11 | 12) => {
            "the producer writes the ALPN characters in hex, or does not cap the counts at 99; try a newer version"
        }
        [start, ..] if start.len() == 10 && text.len() < 36 && !text.contains(',') => {
            "it was cut off; a capture in HAProxy needs `len 36`"
        }
        [_, ciphers, ..] if ciphers.contains(',') => "this is the raw form, JA4_r; log the hashed one",
        [first, _, _, ..] if text.contains(", ") && first.len() == 10 => {
            "the header came twice; have the proxy replace the client's own"
        }
        _ => return error.to_string(),
    };
    format!("{error}: {likely}")
}
