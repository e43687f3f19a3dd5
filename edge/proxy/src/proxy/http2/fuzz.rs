//! See [`crate::fuzz`].

use std::cell::RefCell;

use futures_util::FutureExt;
use tokio::io::{AsyncReadExt, join, sink};

use super::socket::{Handle, Socket};
use crate::proxy::fuzz::{in_pieces, small_piece};

const MAGIC: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";
const HEADERS: u8 = 1;

/// `h2` gets the same however the bytes are cut. It gets the client's own frames, but for the payloads of HEADERS.
pub fn http2_frames(bytes: &[u8]) {
    let stream = [MAGIC, bytes].concat();
    let read = |size| {
        // Stand-ins are random.
        fastrand::seed(1);
        let socket = RefCell::new(Socket::new(join(in_pieces(&stream, size), sink())));
        let mut passed = Vec::new();
        // It fails at a flood, and those depend on the time.
        Handle(&socket).read_to_end(&mut passed).now_or_never().expect("it never waits").ok()?;
        Some((passed, socket.into_inner().signature))
    };
    if let (Some(whole), Some(cut)) = (read(usize::MAX), read(small_piece(bytes))) {
        assert_eq!(whole, cut);
        assert!(frames(&whole.0).eq(frames(&stream)));
    }
}

/// Each whole frame without its length, and without the payload if that may change.
fn frames(stream: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut rest = &stream[MAGIC.len()..];
    std::iter::from_fn(move || {
        let [high, middle, low, kind] = *rest.first_chunk()?;
        let frame = rest.split_off(..9 + u32::from_be_bytes([0, high, middle, low]) as usize)?;
        Some(if kind == HEADERS { &frame[3..9] } else { &frame[3..] })
    })
}
