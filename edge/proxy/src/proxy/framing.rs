//! Finds the HTTP/1 requests that have both `Content-Length` and `Transfer-Encoding`. hyper drops the first without a
//! word, but whatever sits between the client and the edge may have believed it.

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::peer::Peer;
use super::tap::Watch;

pub(super) struct Http1Watch {
    peer: Arc<Peer>,
    heads: Heads,
}

impl Http1Watch {
    pub(super) fn new(peer: Arc<Peer>) -> Self {
        Self { peer, heads: Heads::default() }
    }
}

impl Watch for Http1Watch {
    fn read(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.heads.feed(bytes);
        self.peer.is_ambiguous.store(self.heads.is_ambiguous, Relaxed);
        Ok(())
    }

    fn wrote(&mut self, bytes: usize) {
        self.peer.wrote(bytes);
    }
}

/// It stops at the first chunked request, which is the last that the edge takes on a connection.
#[derive(Default)]
struct Heads {
    /// The start of the current line, without white space.
    line: Vec<u8>,
    length: Option<u64>,
    is_chunked: bool,
    body_left: u64,
    is_ambiguous: bool,
    is_done: bool,
}

impl Heads {
    const LINE_BYTES: usize = 48;

    fn feed(&mut self, mut bytes: &[u8]) {
        while !self.is_done {
            let skipped = self.body_left.min(bytes.len() as u64);
            self.body_left -= skipped;
            bytes = &bytes[skipped as usize..];
            let end = memchr::memchr(b'\n', bytes);
            let part = bytes[..end.unwrap_or(bytes.len())].iter().filter(|byte| !byte.is_ascii_whitespace());
            // One letter shows most lines to be of no interest.
            let first = self.line.first().or(bytes.first()).map(u8::to_ascii_lowercase);
            let wanted = if matches!(first, Some(b'c' | b't')) { Self::LINE_BYTES } else { 1 };
            self.line.extend(part.take(wanted - self.line.len()));
            let Some(end) = end else { return };
            bytes = &bytes[end + 1..];
            self.end_line();
        }
    }

    fn end_line(&mut self) {
        self.line.make_ascii_lowercase();
        if let Some(digits) = self.line.strip_prefix(b"content-length:") {
            let is_whole = self.line.len() < Self::LINE_BYTES;
            let length = str::from_utf8(digits).ok().and_then(|it| it.parse().ok()).filter(|_| is_whole);
            // The next request cannot be found, so none after this may be chunked.
            self.length = length;
            self.is_ambiguous = length.is_none();
            self.is_done = length.is_none();
        }
        self.is_chunked |= self.line.starts_with(b"transfer-encoding:");
        if self.line.is_empty() {
            self.is_ambiguous = self.is_chunked && self.length.is_some();
            self.is_done = self.is_chunked;
            self.body_left = self.length.take().unwrap_or(0);
        }
        self.line.clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_both_headers_in_one_head_are_ambiguous_however_the_bytes_are_cut() {
        let length = "Content-Length: 19\r\n";
        let chunked = "Transfer-Encoding: chunked\r\n";
        let head = |headers: &[&str]| format!("POST / HTTP/1.1\r\nHost: a\r\n{}\r\n", headers.concat());
        for (stream, expected) in [
            (head(&[length, chunked]), true),
            (head(&[chunked, length]), true),
            (head(&[length]) + &"x".repeat(19) + &head(&[chunked, length]), true),
            (head(&[chunked]) + length + "\r\n", false),
            (head(&[length]) + "Content-Length: 1\r\n" + &head(&[chunked]), false),
        ] {
            for size in [1, 7, 1000] {
                let mut heads = Heads::default();
                stream.as_bytes().chunks(size).for_each(|bytes| heads.feed(bytes));
                assert_eq!(heads.is_ambiguous, expected, "{stream}");
            }
        }
    }
}
