//! The body as a whole.

use whorl_schemas::Request;

use crate::Facts;
use crate::expression::value::Value;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum BodyField {
    Raw,
    Size,
    Mime,
}

pub(super) const FIELDS: &[(&str, BodyField)] = &[
    ("http.request.body.raw", BodyField::Raw),
    ("http.request.body.size", BodyField::Size),
    ("http.request.body.mime", BodyField::Mime),
];

/// How files of each type start. `?` is any byte.
const SIGNATURES: &[(&[u8], &str)] = &[
    (b"\xff\xd8\xff", "image/jpeg"),
    (b"\x89PNG\r\n\x1a\n", "image/png"),
    (b"GIF8?a", "image/gif"),
    (b"RIFF????WEBP", "image/webp"),
    (b"BM????\0\0\0\0", "image/bmp"),
    (b"II*\0", "image/tiff"),
    (b"MM\0*", "image/tiff"),
    (b"????ftypavif", "image/avif"),
    (b"????ftypheic", "image/heic"),
    (b"????ftypM4A ", "audio/mp4"),
    (b"????ftypqt  ", "video/quicktime"),
    (b"\0???ftyp", "video/mp4"),
    (b"\x1a\x45\xdf\xa3", "video/webm"),
    (b"RIFF????AVI ", "video/x-msvideo"),
    (b"RIFF????WAVE", "audio/wav"),
    (b"ID3?\0", "audio/mpeg"),
    (b"OggS\0", "audio/ogg"),
    (b"fLaC", "audio/flac"),
    (b"%PDF-", "application/pdf"),
    (b"PK\x03\x04", "application/zip"),
    (b"\x1f\x8b\x08", "application/gzip"),
    (b"7z\xbc\xaf\x27\x1c", "application/x-7z-compressed"),
    (b"Rar!\x1a\x07", "application/vnd.rar"),
    (b"\0asm", "application/wasm"),
    (b"\x7fELF", "application/x-executable"),
    (b"MZ?\0", "application/vnd.microsoft.portable-executable"),
];

/// How texts of each type start, after white space and in either case.
const OPENINGS: [(&str, &str); 6] = [
    ("<!doctype html", "text/html"),
    ("<html", "text/html"),
    ("<svg", "image/svg+xml"),
    ("<?xml", "text/xml"),
    ("{", "application/json"),
    ("[", "application/json"),
];

impl BodyField {
    pub(in crate::expression) fn read<'a>(self, facts: &Facts<'a>) -> Option<Value<'a>> {
        Some(match self {
            Self::Raw => Value::Text(bytes(&facts.request)?),
            Self::Size => Value::Number(size(facts)?),
            Self::Mime => Value::Text(media_type(bytes(&facts.request)?)?.as_bytes()),
        })
    }
}

/// None if there may be a body that was not handed over.
pub(super) fn bytes<'a>(request: &Request<'a>) -> Option<&'a [u8]> {
    let has_none = || {
        let is_declared =
            request.header("transfer-encoding").is_some() || declared_size(request).is_some_and(|it| it > 0);
        request.headers.is_some() && !is_declared
    };
    request.body.or_else(|| has_none().then_some(&[]))
}

fn declared_size(request: &Request<'_>) -> Option<u64> {
    request.header("content-length").filter(|_| request.header("transfer-encoding").is_none())?.trim().parse().ok()
}

fn size(facts: &Facts<'_>) -> Option<f64> {
    let read = bytes(&facts.request).map(|body| body.len() as u64);
    match declared_size(&facts.request) {
        // Its end is yet to come. With any finite size, sending it in chunks would be a way around a limit.
        None if facts.is_truncated && read > Some(0) => Some(f64::INFINITY),
        declared => declared.max(read).map(|size| size as f64),
    }
}

fn media_type(body: &[u8]) -> Option<&'static str> {
    if body.is_empty() {
        return None;
    }
    let is_signed = |signature: &[u8]| {
        body.len() >= signature.len()
            && signature.iter().zip(body).all(|(wanted, byte)| *wanted == b'?' || wanted == byte)
    };
    let text = body.strip_prefix(b"\xef\xbb\xbf").unwrap_or(body).trim_ascii_start();
    let opens = |opening: &str| text.get(..opening.len()).is_some_and(|it| it.eq_ignore_ascii_case(opening.as_bytes()));
    let signed = SIGNATURES.iter().find(|(signature, _)| is_signed(signature)).map(|(_, name)| *name);
    let known = signed.or_else(|| OPENINGS.iter().find(|(opening, _)| opens(opening)).map(|(_, name)| *name));
    known.or_else(|| Some(if memchr::memchr(0, body).is_some() { "application/octet-stream" } else { "text/plain" }))
}
