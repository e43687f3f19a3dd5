//! Reads the owner's files. Each goes out with every refusal, so each is small.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::template::{MAX_PAGE_BYTES, Mistake};

const MAX_INLINED_BYTES: usize = 64 << 10;
const MEDIA_TYPES: [(&str, &str); 11] = [
    ("svg", "image/svg+xml"),
    ("png", "image/png"),
    ("jpg", "image/jpeg"),
    ("jpeg", "image/jpeg"),
    ("gif", "image/gif"),
    ("webp", "image/webp"),
    ("avif", "image/avif"),
    ("ico", "image/x-icon"),
    ("css", "text/css;charset=utf-8"),
    ("woff", "font/woff"),
    ("woff2", "font/woff2"),
];

pub(super) fn text(path: &Path) -> Result<String, Mistake> {
    // UTF-16 takes twice the room that the page will.
    let bytes = read(path, 2 * MAX_PAGE_BYTES).map_err(Mistake::in_whole)?;
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    match text.find([char::REPLACEMENT_CHARACTER, '\0']).filter(|_| is_malformed || text.contains('\0')) {
        Some(offset) => Err(Mistake::at(&text, offset, "this is not UTF-8\n  help: save the file as UTF-8".into())),
        None => Ok(text.into_owned()),
    }
}

pub(super) fn logo(path: &Path) -> Result<String, String> {
    data_url(path, "image/")
}

pub(super) fn inlined(path: &Path) -> Result<String, String> {
    data_url(path, "")
}

/// The file's media type must start with `family`.
fn data_url(path: &Path, family: &str) -> Result<String, String> {
    let allowed = || MEDIA_TYPES.into_iter().filter(|(_, media_type)| media_type.starts_with(family));
    let ending = path.extension().unwrap_or_default();
    let Some((_, media_type)) = allowed().find(|(known, _)| ending.eq_ignore_ascii_case(known)) else {
        let endings: Vec<_> = allowed().map(|(known, _)| format!(".{known}")).collect();
        return Err(format!("its name must end in one of {}", endings.join(", ")));
    };
    Ok(format!("data:{media_type};base64,{}", BASE64_STANDARD.encode(read(path, MAX_INLINED_BYTES)?)))
}

fn read(path: &Path, max_bytes: usize) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    let outcome = File::open(path).and_then(|file| file.take(max_bytes as u64 + 1).read_to_end(&mut bytes));
    match outcome.map_err(|error| error.to_string())? {
        0 => Err("it is empty".into()),
        length if length > max_bytes => Err(format!("it is over the limit of {} KiB", max_bytes >> 10)),
        _ => Ok(bytes),
    }
}
