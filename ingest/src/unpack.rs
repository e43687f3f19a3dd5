use std::io::{self, BufReader, Cursor, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;

/// A zstd frame in a file may ask for this much memory, which is enough for every level and for `--long`.
pub(crate) const FILE_WINDOW_BYTES: u32 = 128 << 20;

/// The text of a plain, gzip or zstd stream, without a byte-order mark. The first bytes tell which it is, since
/// neither a rotated log's name nor a shipper's headers reliably do.
pub fn unpack<'a>(source: impl Read + Send + 'a) -> io::Result<Box<dyn Read + Send + 'a>> {
    Ok(decode(decompress(source, FILE_WINDOW_BYTES)?))
}

/// A stream's first bytes, and the whole of it.
pub(crate) fn peek(mut source: impl Read + Send, length: u64) -> io::Result<(Vec<u8>, impl Read + Send)> {
    let mut head = Vec::new();
    source.by_ref().take(length).read_to_end(&mut head)?;
    Ok((head.clone(), Cursor::new(head).chain(source)))
}

pub(crate) fn decompress<'a>(
    source: impl Read + Send + 'a,
    max_window_bytes: u32,
) -> io::Result<Box<dyn Read + Send + 'a>> {
    let (magic, whole) = peek(source, 4)?;
    let whole = BufReader::with_capacity(64 << 10, whole);
    Ok(match magic[..] {
        [0x1f, 0x8b, ..] => Box::new(MultiGzDecoder::new(whole)),
        // The second is a skippable frame, with which `pzstd` starts.
        [0x28, 0xb5, 0x2f, 0xfd] | [0x50..=0x5f, 0x2a, 0x4d, 0x18] => {
            let mut decoder = zstd::Decoder::with_buffer(whole)?;
            decoder.window_log_max(max_window_bytes.ilog2())?;
            Box::new(decoder)
        }
        _ => Box::new(whole),
    })
}

pub(crate) fn decode<'a>(plain: impl Read + Send + 'a) -> Box<dyn Read + Send + 'a> {
    Box::new(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(plain))
}

/// Whether a file that starts with `head` has its text only after [`unpack`].
pub(crate) fn is_packed(head: &[u8]) -> bool {
    matches!(head, [0x1f, 0x8b, ..] | [0x28, 0xb5, 0x2f, 0xfd, ..] | [0xff, 0xfe, ..] | [0xfe, 0xff, ..])
}
