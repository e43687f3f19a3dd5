//! The stream under `h2`. It looks at each frame that comes in, and gathers what goes out.
//!
//! `h2` flushes after every DATA frame. Here that does nothing, and the connection's task sends all that it has once `h2`
//! is done. So responses that are ready together share one TLS record and one system call.

use std::cell::RefCell;
use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use whorl_fingerprint::Http2Reader;

use super::floods::Floods;
use super::paths::StandIns;
use crate::proxy::connection::SecureStream;
use crate::proxy::wire::{Input, SMALL_READ_BYTES};

const MAGIC_BYTES: usize = 24;
const FRAME_HEADER_BYTES: usize = 9;
const MAX_FRAME_BYTES: usize = 16 << 10;
/// What TLS takes at once.
const MAX_UNSENT_BYTES: usize = 64 << 10;
const HEADERS: u8 = 1;
const PADDED: u8 = 0x8;
const PRIORITY: u8 = 0x20;

pub(super) struct Socket<S = Box<SecureStream>> {
    pub(super) stream: S,
    input: Input,
    /// How many of the next bytes belong to frames that have been looked at. Some may be still to come.
    cleared: usize,
    unsent: Vec<u8>,
    sent: usize,
    pub(super) written_bytes: u64,
    /// `h2` flushes only between frames.
    pub(super) is_between_frames: bool,
    preface: Option<Box<Http2Reader>>,
    pub(super) signature: Option<String>,
    pub(super) floods: Floods,
    pub(super) stand_ins: StandIns,
}

/// What `h2` reads and writes.
pub(super) struct Handle<'a, S = Box<SecureStream>>(pub(super) &'a RefCell<Socket<S>>);

impl<S: AsyncRead + AsyncWrite + Unpin> Socket<S> {
    pub(super) fn new(stream: S) -> Self {
        Self {
            stream,
            input: Input::default(),
            cleared: MAGIC_BYTES,
            unsent: Vec::new(),
            sent: 0,
            written_bytes: 0,
            is_between_frames: true,
            preface: Some(Box::new(Http2Reader::new())),
            signature: None,
            floods: Floods::new(),
            stand_ins: StandIns::default(),
        }
    }

    pub(super) fn poll_send(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        while self.sent < self.unsent.len() {
            let count = ready!(Pin::new(&mut self.stream).poll_write(cx, &self.unsent[self.sent..]))?;
            if count == 0 {
                return Poll::Ready(Err(io::ErrorKind::WriteZero.into()));
            }
            self.sent += count;
            self.written_bytes += count as u64;
            self.floods.count_written(count);
        }
        self.unsent = Vec::new();
        self.sent = 0;
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_read(&mut self, cx: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        loop {
            while self.cleared < buffer.remaining() && self.floods.found.is_none() && self.clear_frame().is_some() {}
            if self.floods.found.is_some() {
                return Poll::Ready(Err(io::Error::other("a flood of HTTP/2 frames")));
            }
            let count = self.cleared.min(self.input.unread().len()).min(buffer.remaining());
            if count > 0 {
                self.cleared -= count;
                buffer.put_slice(self.input.consume(count));
                return Poll::Ready(Ok(()));
            }
            let before = self.input.unread().len();
            if ready!(self.input.poll_read(&mut self.stream, cx, SMALL_READ_BYTES))? == 0 {
                return Poll::Ready(Ok(()));
            }
            self.read_preface(before);
        }
    }

    fn read_preface(&mut self, from: usize) {
        let Some(reader) = &mut self.preface else { return };
        match reader.feed(&self.input.unread()[from..]) {
            Ok(None) => return,
            Ok(Some(preface)) => self.signature = Some(preface.signature().into()),
            Err(_) => {}
        }
        self.preface = None;
    }

    /// Looks at the next frame, if enough of it has come.
    fn clear_frame(&mut self) -> Option<()> {
        let start = self.cleared;
        let (header, payload) = self.input.unread().get(start..)?.split_first_chunk::<FRAME_HEADER_BYTES>()?;
        let [high, middle, low, frame_type, flags, ..] = *header;
        let mut length = u32::from_be_bytes([0, high, middle, low]) as usize;
        if frame_type == HEADERS && length <= MAX_FRAME_BYTES {
            let payload = payload.get(..length)?;
            let skipped = usize::from(flags & PADDED != 0) + if flags & PRIORITY != 0 { 5 } else { 0 };
            let padding = payload.first().filter(|_| flags & PADDED != 0).map_or(0, |bytes| usize::from(*bytes));
            let block = payload.get(skipped..length.saturating_sub(padding)).unwrap_or_default();
            if let Some((literal, replacement)) = self.stand_ins.replacement_in(block)
                && length - literal.len() + replacement.len() <= MAX_FRAME_BYTES
            {
                let block_start = start + FRAME_HEADER_BYTES + skipped;
                length = length - literal.len() + replacement.len();
                self.input.replace(block_start + literal.start..block_start + literal.end, &replacement);
                self.input.replace(start..start + 3, &(length as u32).to_be_bytes()[1..]);
            }
        }
        self.floods.count_frame(frame_type, length, flags);
        self.cleared += FRAME_HEADER_BYTES + length;
        Some(())
    }
}

impl<S: AsyncRead + AsyncWrite + Unpin> AsyncRead for Handle<'_, S> {
    fn poll_read(self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        self.0.borrow_mut().poll_read(cx, buffer)
    }
}

impl<S: AsyncRead + AsyncWrite + Unpin> AsyncWrite for Handle<'_, S> {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[io::IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[io::IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let socket = &mut *self.0.borrow_mut();
        let count: usize = slices.iter().map(|slice| slice.len()).sum();
        if socket.unsent.len() + count > MAX_UNSENT_BYTES {
            ready!(socket.poll_send(cx))?;
        }
        if socket.unsent.is_empty() {
            socket.unsent.reserve(if count > SMALL_READ_BYTES { MAX_UNSENT_BYTES } else { MAX_FRAME_BYTES });
        }
        slices.iter().for_each(|slice| socket.unsent.extend_from_slice(slice));
        socket.is_between_frames = false;
        Poll::Ready(Ok(count))
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.0.borrow_mut().is_between_frames = true;
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let socket = &mut *self.0.borrow_mut();
        ready!(socket.poll_send(cx))?;
        Pin::new(&mut socket.stream).poll_shutdown(cx)
    }
}
