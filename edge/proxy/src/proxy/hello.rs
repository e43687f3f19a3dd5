//! Takes a client's fingerprints as TLS reads its hello.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use whorl_fingerprint::{ClientHello, Ja4, TlsReader};

#[derive(Clone)]
pub(super) struct Hello {
    pub(super) ja4: Ja4,
    pub(super) ja3: String,
    pub(super) has_grease: bool,
    pub(super) length: usize,
    pub(super) random: Option<[u8; 32]>,
    /// The SNI, in lower case and with no dot at its end. `None` over TCP, where nothing reads it.
    pub(super) server_name: Option<String>,
    /// The QUIC signature. `None` over TCP.
    pub(super) quic: Option<String>,
}

pub(super) struct HelloTap {
    pub(super) stream: TcpStream,
    reader: Option<Box<TlsReader>>,
    hello: Option<Hello>,
}

impl Hello {
    pub(super) fn new(hello: &ClientHello<'_>) -> Self {
        let (length, random) = hello.length_and_random();
        let quic = hello.quic_signature();
        let server_name = quic.as_ref().and_then(|_| hello.sni());
        Self {
            ja4: hello.ja4(),
            ja3: hello.ja3().to_string(),
            has_grease: hello.has_grease(),
            length,
            random,
            server_name: server_name.map(|name| name.trim_end_matches('.').to_ascii_lowercase()),
            quic,
        }
    }
}

impl HelloTap {
    pub(super) fn new(stream: TcpStream) -> Self {
        Self { stream, reader: Some(Box::default()), hello: None }
    }

    pub(super) fn take_hello(&mut self) -> Option<Hello> {
        self.hello.take()
    }

    fn examine(&mut self, bytes: &[u8]) -> io::Result<()> {
        if let Some(reader) = &mut self.reader
            && let Some(hello) = reader.feed(bytes).map_err(io::Error::other)?
        {
            self.hello = Some(Hello::new(&hello));
            self.reader = None;
        }
        Ok(())
    }
}

impl AsyncRead for HelloTap {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let before = buffer.filled().len();
        ready!(Pin::new(&mut self.stream).poll_read(cx, buffer))?;
        let outcome = self.examine(&buffer.filled()[before..]);
        Poll::Ready(outcome.inspect_err(|_| buffer.set_filled(before)))
    }
}

impl AsyncWrite for HelloTap {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(cx, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        match slices {
            // `send` takes a shorter way through the kernel than `writev`.
            [only] => self.poll_write(cx, only),
            _ => Pin::new(&mut self.stream).poll_write_vectored(cx, slices),
        }
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}
