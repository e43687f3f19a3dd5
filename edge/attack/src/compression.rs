//! Undoes a body's `Content-Encoding`, within bounds.

use std::io::Read;

use flate2::bufread::{DeflateDecoder, MultiGzDecoder, ZlibDecoder};
use whorl_schemas::Request;

use crate::MAX_BODY_BYTES;

/// How many codings may be nested.
const MAX_DEPTH: usize = 2;
/// 8 MB, the most that HTTP's `zstd` may ask of a decoder.
const MAX_ZSTD_WINDOW_LOG: u32 = 23;
/// Starts Brotli with a window of up to 1 GB, which HTTP's `br` does not have.
const LARGE_BROTLI_WINDOW: u8 = 0x11;

#[derive(Default)]
pub(crate) struct Decompressed {
    /// At most [`MAX_BODY_BYTES`].
    pub(crate) start: Vec<u8>,
    /// Not if it is longer, cut off, damaged, nested too deep or in an unknown coding.
    pub(crate) is_whole: bool,
}

/// `None` if the request names no coding.
pub(crate) fn decompress(request: &Request<'_>, body: &[u8]) -> Option<Decompressed> {
    let headers = request.headers?.iter().filter(|(name, _)| name.eq_ignore_ascii_case("content-encoding"));
    let codings = headers.flat_map(|(_, value)| value.split(',')).map(str::trim);
    let mut outermost_first = codings.filter(|it| !it.is_empty() && !it.eq_ignore_ascii_case("identity")).rev();
    let mut result = undo(outermost_first.next()?, body);
    for coding in outermost_first.by_ref().take(MAX_DEPTH - 1) {
        let inner = undo(coding, &result.start);
        result = Decompressed { is_whole: result.is_whole && inner.is_whole, ..inner };
    }
    Some(if outermost_first.next().is_some() { Decompressed::default() } else { result })
}

fn undo(coding: &str, bytes: &[u8]) -> Decompressed {
    let Some(decoder) = decoder(coding, bytes) else { return Decompressed::default() };
    let mut start = Vec::new();
    // What came before an error is kept: a body over the limit arrives cut off.
    let outcome = decoder.take(MAX_BODY_BYTES as u64 + 1).read_to_end(&mut start);
    start.truncate(MAX_BODY_BYTES);
    Decompressed { start, is_whole: outcome.is_ok_and(|length| length <= MAX_BODY_BYTES) }
}

fn decoder<'a>(coding: &str, bytes: &'a [u8]) -> Option<Box<dyn Read + 'a>> {
    Some(match &*coding.to_ascii_lowercase() {
        "gzip" | "x-gzip" => Box::new(MultiGzDecoder::new(bytes)),
        "deflate" if has_zlib_header(bytes) => Box::new(ZlibDecoder::new(bytes)),
        // Some clients leave the header out, and servers take that too.
        "deflate" => Box::new(DeflateDecoder::new(bytes)),
        "br" if bytes.first() != Some(&LARGE_BROTLI_WINDOW) => {
            Box::new(brotli_decompressor::Decompressor::new(bytes, 4096))
        }
        "zstd" => {
            let mut decoder = zstd::Decoder::with_buffer(bytes).ok()?;
            decoder.window_log_max(MAX_ZSTD_WINDOW_LOG).ok()?;
            Box::new(decoder)
        }
        _ => return None,
    })
}

fn has_zlib_header(bytes: &[u8]) -> bool {
    bytes.first_chunk().is_some_and(|&header| header[0] & 0x0f == 8 && u16::from_be_bytes(header).is_multiple_of(31))
}
