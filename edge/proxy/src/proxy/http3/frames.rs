//! The frames on a stream (RFC 9114, section 7), and the codes of errors.

use bytes::{Buf, Bytes};
use quinn::{RecvStream, VarInt};
use quinn_proto::coding::Codec;
use smallvec::SmallVec;

use crate::proxy::wire::LARGE_READ_BYTES;

pub(super) const DATA: u64 = 0;
pub(super) const HEADERS: u64 = 1;
pub(super) const SETTINGS: u64 = 4;
/// Of a frame that is passed over.
const MAX_IGNORED_BYTES: u64 = 16 << 10;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Code {
    NoError = 0x100,
    InternalError = 0x102,
    StreamCreationError = 0x103,
    ClosedCriticalStream = 0x104,
    FrameUnexpected = 0x105,
    FrameError = 0x106,
    ExcessiveLoad = 0x107,
    SettingsError = 0x109,
    MissingSettings = 0x10a,
    RequestRejected = 0x10b,
    RequestCancelled = 0x10c,
    RequestIncomplete = 0x10d,
    MessageError = 0x10e,
    DecompressionFailed = 0x200,
}

/// It holds no more than a frame's header. Any of its futures may be dropped without losing a byte.
pub(super) struct FrameReader<S = RecvStream> {
    stream: S,
    unread: Bytes,
    /// The start of a frame's header, or of a stream's type.
    numbers: SmallVec<[u8; 16]>,
    /// Of the present frame's payload.
    pub(super) left: u64,
}

/// Where a stream's bytes come from.
pub(super) trait Source {
    /// Empty at the stream's end.
    async fn more(&mut self) -> Result<Bytes, Code>;
}

impl Source for RecvStream {
    async fn more(&mut self) -> Result<Bytes, Code> {
        let chunk = self.read_chunk(LARGE_READ_BYTES, true).await.or(Err(Code::RequestCancelled))?;
        Ok(chunk.map(|chunk| chunk.bytes).unwrap_or_default())
    }
}

impl Code {
    /// Whether it ends the whole connection, and not only a request.
    pub(super) fn is_fatal(self) -> bool {
        !matches!(
            self,
            Self::InternalError
                | Self::RequestRejected
                | Self::RequestCancelled
                | Self::RequestIncomplete
                | Self::MessageError
        )
    }
}

impl From<Code> for VarInt {
    fn from(code: Code) -> Self {
        Self::from_u32(code as u32)
    }
}

impl<S: Source> FrameReader<S> {
    pub(super) fn new(stream: S) -> Self {
        Self { stream, unread: Bytes::new(), numbers: SmallVec::new(), left: 0 }
    }

    /// Passes over what is left of the present frame, and gives the next one's type. `None` at the stream's end.
    pub(super) async fn next(&mut self) -> Result<Option<u64>, Code> {
        if self.left > MAX_IGNORED_BYTES {
            return Err(Code::ExcessiveLoad);
        }
        while self.left > 0 {
            self.part().await?;
        }
        let Some([kind, length]) = self.numbers().await? else { return Ok(None) };
        self.left = length;
        Ok(Some(kind))
    }

    /// More of the payload.
    pub(super) async fn part(&mut self) -> Result<Bytes, Code> {
        if !self.fill().await? {
            return Err(Code::FrameError);
        }
        let part = self.unread.split_to(self.left.min(self.unread.len() as u64) as usize);
        self.left -= part.len() as u64;
        Ok(part)
    }

    /// Appends the rest of the payload, whose length the caller has checked.
    pub(super) async fn read_payload(&mut self, into: &mut Vec<u8>) -> Result<(), Code> {
        while self.left > 0 {
            into.extend_from_slice(&self.part().await?);
        }
        Ok(())
    }

    /// `None` at the stream's end.
    pub(super) async fn numbers<const COUNT: usize>(&mut self) -> Result<Option<[u64; COUNT]>, Code> {
        while self.fill().await? {
            self.numbers.push(self.unread.get_u8());
            let mut rest = &self.numbers[..];
            let mut numbers = [0; COUNT];
            if numbers.iter_mut().all(|number| VarInt::decode(&mut rest).map(|it| *number = it.into()).is_ok()) {
                self.numbers.clear();
                return Ok(Some(numbers));
            }
        }
        if self.numbers.is_empty() { Ok(None) } else { Err(Code::FrameError) }
    }

    /// For a stream that has no frames. Says whether there was anything.
    pub(super) async fn discard(&mut self) -> Result<bool, Code> {
        let has_more = self.fill().await?;
        self.unread.clear();
        Ok(has_more)
    }

    /// Waits for a byte, and says whether there is one.
    pub(super) async fn fill(&mut self) -> Result<bool, Code> {
        if self.unread.is_empty() {
            self.unread = self.stream.more().await?;
        }
        Ok(!self.unread.is_empty())
    }
}

impl FrameReader {
    pub(super) fn stop(&mut self, code: Code) {
        // It may have ended already.
        _ = self.stream.stop(code.into());
    }
}

/// Whether a frame of this type has no place on a request's stream, unless it is DATA or HEADERS. Others are passed over.
pub(super) fn is_defined(kind: u64) -> bool {
    matches!(kind, 0..=9 | 0x0d)
}

pub(super) fn write_number(out: &mut Vec<u8>, number: u64) {
    VarInt::from_u64(number).unwrap_or(VarInt::MAX).encode(out);
}

pub(super) fn write_frame(out: &mut Vec<u8>, kind: u64, payload: &[u8]) {
    write_number(out, kind);
    write_number(out, payload.len() as u64);
    out.extend_from_slice(payload);
}
