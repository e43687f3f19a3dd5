//! Lets a packet capture stand where a log can.

use std::io::{self, Cursor, Read};

use whorl_capture::{Capture, is_capture};

use crate::unpack::{FILE_WINDOW_BYTES, decode, decompress, peek};

/// Like [`crate::unpack`], but a capture becomes one event for each hello. `warn` hears why some may be missing.
pub fn unpack_log_or_capture<'a>(
    source: impl Read + Send + 'a,
    warn: impl Fn(&str) + Send + 'a,
) -> io::Result<Box<dyn Read + Send + 'a>> {
    let (head, plain) = peek(decompress(source, FILE_WINDOW_BYTES)?, 12)?;
    if !is_capture(&head) {
        return Ok(decode(plain));
    }
    Ok(Box::new(Events { capture: Some(Capture::new(plain)?), line: Cursor::default(), warn }))
}

/// A plain, gzip or zstd capture.
pub fn open_capture<'a>(source: impl Read + Send + 'a) -> io::Result<Capture<impl Read + 'a>> {
    Capture::new(decompress(source, FILE_WINDOW_BYTES)?)
}

struct Events<R: Read, W> {
    capture: Option<Capture<R>>,
    line: Cursor<Vec<u8>>,
    warn: W,
}

impl<R: Read, W: Fn(&str)> Read for Events<R, W> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let is_used_up = self.line.position() == self.line.get_ref().len() as u64;
        if let Some(capture) = self.capture.as_mut().filter(|_| is_used_up) {
            if let Some(found) = capture.next() {
                self.line = Cursor::new([serde_json::to_vec(&found.event())?, b"\n".into()].concat());
            } else {
                capture.warnings().iter().for_each(|warning| (self.warn)(warning));
                if self.line.get_ref().is_empty() {
                    (self.warn)(&format!("none of its {} packets has a ClientHello", capture.packets()));
                }
                self.capture = None;
            }
        }
        self.line.read(buffer)
    }
}
