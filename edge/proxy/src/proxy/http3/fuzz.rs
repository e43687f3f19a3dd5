//! See [`crate::fuzz`].

use std::slice::Chunks;

use bytes::Bytes;
use futures_util::FutureExt;

use super::frames::{Code, FrameReader, HEADERS, Source, is_defined, write_frame};
use super::head::Section;
use super::qpack::{Decoder, Line, PREFIX, write_line};
use crate::proxy::fuzz::{check_head, pairs, small_piece};

/// Its type and its payload.
type Frame = (u64, Vec<u8>);

impl Source for Chunks<'_, u8> {
    async fn more(&mut self) -> Result<Bytes, Code> {
        Ok(self.next().map(Bytes::copy_from_slice).unwrap_or_default())
    }
}

/// Whole and in pieces it gives the same, and so does what the edge writes for it.
pub fn http3_frames(bytes: &[u8]) {
    let whole = frames(bytes, usize::MAX);
    assert_eq!(whole, frames(bytes, small_piece(bytes)));
    let mut written = Vec::new();
    for (kind, payload) in &whole.0 {
        write_frame(&mut written, *kind, payload);
        if *kind == HEADERS {
            qpack(payload);
        }
    }
    assert_eq!(frames(&written, usize::MAX), (whole.0, Ok(())));
}

/// Those of the types that HTTP/3 defines, and how the stream ends.
fn frames(bytes: &[u8], size: usize) -> (Vec<Frame>, Result<(), Code>) {
    let mut reader = FrameReader::new(bytes.chunks(size));
    let mut frames = Vec::new();
    let read = async {
        while let Some(kind) = reader.next().await? {
            if is_defined(kind) {
                let mut payload = Vec::new();
                reader.read_payload(&mut payload).await?;
                frames.push((kind, payload));
            }
        }
        Ok(())
    };
    let outcome = read.now_or_never().expect("it never waits");
    (frames, outcome)
}

/// A block's lines read the same once written, and make no head that HTTP/1 would read differently.
pub fn qpack(block: &[u8]) {
    let Some(mut read) = lines(block) else { return };
    read.retain(|(name, _)| name.is_ascii());
    let mut written = PREFIX.to_vec();
    read.iter().for_each(|(name, value)| write_line(&mut written, &String::from_utf8_lossy(name), value));
    assert_eq!(lines(&written), Some(read));

    let section = || Section::decode(block).expect("its lines were read").ok();
    std::hint::black_box(section().and_then(Section::into_trailers).as_ref().map(pairs));
    if let Some((head, _)) = section().and_then(|section| section.into_head().ok()) {
        check_head(&head);
    }
}

fn lines(block: &[u8]) -> Option<Vec<Line<'_>>> {
    let mut decoder = Decoder::new(block).ok()?;
    std::iter::from_fn(|| decoder.next_line().transpose()).collect::<Result<_, _>>().ok()
}
