//! A stream that one task reads and writes at the same time, and the bytes that were read from it.

use std::cell::RefCell;
use std::future::poll_fn;
use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::io::{AsyncBufRead, AsyncRead, AsyncWrite};
use tokio::time::timeout;

/// Room for most heads, and for a small body beside one.
pub(super) const SMALL_READ_BYTES: usize = 8 << 10;
pub(super) const LARGE_READ_BYTES: usize = 64 << 10;

pub(super) struct Wire<S>(RefCell<S>);

/// What was read and is not yet used. While there is none, it holds no memory.
#[derive(Default)]
pub(super) struct Input {
    bytes: Vec<u8>,
    start: usize,
}

impl<S: AsyncRead + AsyncWrite + Unpin> Wire<S> {
    pub(super) fn new(stream: S) -> Self {
        Self(RefCell::new(stream))
    }

    pub(super) fn get_mut(&mut self) -> &mut S {
        self.0.get_mut()
    }

    /// Returns how many bytes came, with 0 at the stream's end.
    pub(super) async fn read(&self, input: &mut Input, room: usize) -> io::Result<usize> {
        poll_fn(|cx| input.poll_read(&mut *self.0.borrow_mut(), cx, room)).await
    }

    /// Fails if the other side takes nothing for `patience`.
    pub(super) async fn write(&self, mut bytes: &[u8], patience: Duration) -> io::Result<()> {
        while !bytes.is_empty() {
            let write = |cx: &mut Context<'_>| Pin::new(&mut *self.0.borrow_mut()).poll_write(cx, bytes);
            match within(patience, write).await? {
                0 => return Err(io::ErrorKind::WriteZero.into()),
                written => bytes = &bytes[written..],
            }
        }
        within(patience, |cx| Pin::new(&mut *self.0.borrow_mut()).poll_flush(cx)).await
    }

    /// Ready once the other side has hung up, and all that it sent has been read.
    pub(super) fn poll_closed(&self, cx: &mut Context<'_>) -> Poll<()>
    where
        S: AsyncBufRead,
    {
        match Pin::new(&mut *self.0.borrow_mut()).poll_fill_buf(cx) {
            Poll::Ready(Ok([]) | Err(_)) => Poll::Ready(()),
            _ => Poll::Pending,
        }
    }
}

/// It sets a timer only if it has to wait, which a write seldom does.
async fn within<T>(patience: Duration, mut poll: impl FnMut(&mut Context<'_>) -> Poll<io::Result<T>>) -> io::Result<T> {
    match poll_fn(|cx| Poll::Ready(poll(cx))).await {
        Poll::Ready(outcome) => outcome,
        Poll::Pending => Box::pin(timeout(patience, poll_fn(poll))).await?,
    }
}

impl Input {
    pub(super) fn unread(&self) -> &[u8] {
        &self.bytes[self.start..]
    }

    pub(super) fn unread_mut(&mut self) -> &mut [u8] {
        &mut self.bytes[self.start..]
    }

    pub(super) fn is_empty(&self) -> bool {
        self.start == self.bytes.len()
    }

    /// Returns the bytes.
    pub(super) fn consume(&mut self, count: usize) -> &[u8] {
        self.start += count;
        &self.bytes[self.start - count..self.start]
    }

    /// The range counts from the first unread byte.
    pub(super) fn replace(&mut self, range: std::ops::Range<usize>, with: &[u8]) {
        self.bytes.splice(self.start + range.start..self.start + range.end, with.iter().copied());
    }

    pub(super) fn poll_read(
        &mut self,
        stream: &mut (impl AsyncRead + Unpin),
        cx: &mut Context<'_>,
        room: usize,
    ) -> Poll<io::Result<usize>> {
        self.bytes.drain(..std::mem::take(&mut self.start));
        self.bytes.reserve(room);
        let outcome = tokio_util::io::poll_read_buf(Pin::new(stream), cx, &mut self.bytes);
        if self.bytes.is_empty() {
            self.bytes = Vec::new();
        }
        outcome
    }
}
