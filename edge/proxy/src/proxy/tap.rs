//! A stream whose bytes are watched as they pass.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

pub(super) trait Watch: Unpin {
    /// After an error, the stream's reader gets that and not the bytes.
    fn read(&mut self, bytes: &[u8]) -> io::Result<()>;
    fn wrote(&mut self, _bytes: usize) {}
    fn flushing(&mut self) {}
}

pub(super) struct Tapped<S, W> {
    pub(super) stream: S,
    pub(super) watch: W,
}

impl<S: AsyncRead + Unpin, W: Watch> AsyncRead for Tapped<S, W> {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let before = buffer.filled().len();
        ready!(Pin::new(&mut self.stream).poll_read(cx, buffer))?;
        let outcome = self.watch.read(&buffer.filled()[before..]);
        Poll::Ready(outcome.inspect_err(|_| buffer.set_filled(before)))
    }
}

impl<S: AsyncWrite + Unpin, W: Watch> AsyncWrite for Tapped<S, W> {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(cx, bytes).map_ok(|count| (self.watch.wrote(count), count).1)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write_vectored(cx, slices).map_ok(|count| (self.watch.wrote(count), count).1)
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.watch.flushing();
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}
