//! Opens a log's files, which may be compressed or gone.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::Path;

use super::tail::{HEAD_BYTES, head};
use crate::unpack::{is_packed, unpack};

/// The file itself, or a temporary one with its text. One that is still being compressed gives what it has.
pub(super) fn plain(mut file: File) -> io::Result<File> {
    if is_packed(&head(&file)?) {
        let packed = std::mem::replace(&mut file, tempfile::tempfile()?);
        let _ = unpack(packed).and_then(|mut text| io::copy(&mut text, &mut file));
    }
    Ok(file)
}

pub(super) fn plain_head(mut file: &File) -> io::Result<Vec<u8>> {
    let mut start = head(file)?;
    if is_packed(&start) {
        start.clear();
        let _ = unpack(file).and_then(|text| text.take(HEAD_BYTES).read_to_end(&mut start));
        file.rewind()?;
    }
    Ok(start)
}

pub(super) fn open_if_there(path: &Path) -> io::Result<Option<File>> {
    match File::open(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        opened => opened.map(Some),
    }
}
