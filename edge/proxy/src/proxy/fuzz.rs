//! See [`crate::fuzz`].

use std::io;

use futures_util::FutureExt;
use tokio::io::AsyncRead;
use tokio_util::io::StreamReader;

use super::fields::Fields;
pub use super::http1::fuzz::{http1_request, http1_response};
pub use super::http2::fuzz::http2_frames;
pub use super::http3::fuzz::{http3_frames, qpack};
use super::preamble;
use super::request::RequestHead;

/// It reads not a byte of what follows the header.
pub fn proxy_protocol(bytes: &[u8]) {
    let read = |mut rest: &[u8]| {
        let ends = preamble::read(&mut rest).now_or_never().expect("it never waits").ok()?;
        Some((ends.map(|it| (it.client, it.server)), rest.len()))
    };
    if let Some((ends, left)) = read(bytes) {
        assert_eq!(read(&[&bytes[..bytes.len() - left], b"GET\r\n"].concat()), Some((ends, 5)));
    }
}

/// A size of pieces that differs between inputs.
pub(super) fn small_piece(bytes: &[u8]) -> usize {
    1 + bytes.len() % 7
}

pub(super) fn in_pieces(bytes: &[u8], size: usize) -> impl AsyncRead + Unpin {
    StreamReader::new(futures_util::stream::iter(bytes.chunks(size).map(io::Result::Ok)))
}

/// Having checked that none could end a line on the way to the origin.
pub(super) fn pairs(fields: &Fields) -> Vec<(String, Vec<u8>)> {
    for field in fields.iter() {
        assert!(!field.name.is_empty() && field.name.bytes().all(|byte| byte.is_ascii_graphic() && byte != b':'));
        assert!(!field.bytes.iter().any(|byte| b"\r\n\0".contains(byte)));
    }
    fields.iter().map(|field| (field.name.into(), field.bytes.into())).collect()
}

/// Written as HTTP/1, it reads the same.
pub(super) fn check_head(head: &RequestHead) {
    let mut written = [head.method.as_str().as_bytes(), b" ", head.target_as_sent(), b" HTTP/1.1\r\n"].concat();
    head.fields.iter().for_each(|field| super::http1::write_field(&mut written, field.name, field.bytes));
    written.extend(b"\r\n");
    let fields = pairs(&head.fields);
    if let Some(again) = super::http1::fuzz::head_unless_too_large(&written) {
        assert_eq!((&again.method, again.target_as_sent()), (&head.method, head.target_as_sent()));
        assert_eq!(pairs(&again.fields), fields);
    }
}
