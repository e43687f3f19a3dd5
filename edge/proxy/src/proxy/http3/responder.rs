//! Writes a response to a client.

use std::io;
use std::pin::pin;
use std::task::{Context, Poll};

use bytes::Bytes;
use futures_util::FutureExt;
use futures_util::future::{Fuse, FusedFuture, LocalBoxFuture};
use quinn::SendStream;
use tokio::time::timeout;

use super::frames::{Code, DATA, HEADERS, write_frame};
use super::qpack::{PREFIX, write_line};
use super::session::Session;
use crate::proxy::downstream::{Responder, ResponseHead, with_date};
use crate::proxy::fields::Fields;
use crate::proxy::http2::MIN_PROGRESS_BYTES;
use crate::proxy::wire::SMALL_READ_BYTES;

pub(super) struct Http3Responder<'a, 's> {
    session: &'a Session<'s>,
    stream: SendStream,
    /// Ready when the client has given up, or has acknowledged the whole response.
    stopped: Fuse<LocalBoxFuture<'static, ()>>,
    unsent: Vec<u8>,
    has_body: bool,
    has_ended: bool,
}

impl<'a, 's> Http3Responder<'a, 's> {
    pub(super) fn new(session: &'a Session<'s>, stream: SendStream) -> Self {
        let stopped = stream.stopped().map(drop).boxed_local().fuse();
        Self { session, stream, stopped, unsent: Vec::new(), has_body: false, has_ended: false }
    }

    pub(super) fn reset(&mut self, code: Code) {
        self.has_ended = true;
        // It may have ended already.
        _ = self.stream.reset(code.into());
    }

    /// Closing the connection would lose what the client has not acknowledged.
    pub(super) async fn delivered(&mut self) {
        if !self.stopped.is_terminated() {
            _ = timeout(self.session.worker.shared.limits.client_timeout, &mut self.stopped).await;
        }
    }

    async fn flush(&mut self) -> io::Result<()> {
        let session = self.session;
        let mut unsent = [Bytes::from(std::mem::take(&mut self.unsent))];
        if unsent[0].len() > SMALL_READ_BYTES {
            session.widen_send_window();
        }
        let mut sending = pin!(async {
            while !unsent[0].is_empty() {
                let written = self.stream.write_chunks(&mut unsent).await?;
                session.written_bytes.update(|bytes| bytes + written.bytes as u64);
            }
            io::Result::Ok(())
        });
        // A stream may wait behind others on a slow link, but not behind a trickle that only keeps the connection open.
        loop {
            let before = session.written_bytes.get();
            let outcome = timeout(session.worker.shared.limits.client_timeout, &mut sending).await;
            let progress = session.written_bytes.get() - before;
            if outcome.is_ok() || progress < session.requests_under_way() as u64 * MIN_PROGRESS_BYTES {
                return outcome?;
            }
        }
    }
}

impl Responder for Http3Responder<'_, '_> {
    async fn send_continue(&mut self) -> io::Result<()> {
        let mut block = PREFIX.to_vec();
        write_line(&mut block, ":status", b"100");
        write_frame(&mut self.unsent, HEADERS, &block);
        self.flush().await
    }

    fn start<'a>(&mut self, head: ResponseHead<'_>, headers: impl Iterator<Item = (&'a str, &'a [u8])>) {
        let mut block = PREFIX.to_vec();
        write_line(&mut block, ":status", head.status.as_str().as_bytes());
        headers.for_each(|(name, value)| write_line(&mut block, name, value));
        if !head.has_date {
            with_date(|date| write_line(&mut block, "date", date));
        }
        if let Some(length) = head.length {
            write_line(&mut block, "content-length", itoa::Buffer::new().format(length).as_bytes());
        }
        write_frame(&mut self.unsent, HEADERS, &block);
        self.has_body = head.has_body;
    }

    async fn send(&mut self, data: &[u8], trailers: Option<&Fields>) -> io::Result<()> {
        if self.has_body && !data.is_empty() {
            write_frame(&mut self.unsent, DATA, data);
        }
        if let Some(trailers) = trailers.filter(|trailers| !trailers.is_empty()) {
            let mut block = PREFIX.to_vec();
            trailers.iter().for_each(|field| write_line(&mut block, field.name, field.bytes));
            write_frame(&mut self.unsent, HEADERS, &block);
        }
        self.flush().await?;
        if trailers.is_some() {
            self.stream.finish()?;
            self.has_ended = true;
        }
        Ok(())
    }

    fn poll_closed(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        if self.stopped.is_terminated() { Poll::Ready(()) } else { self.stopped.poll_unpin(cx) }
    }
}

/// Left to itself, a stream that is dropped ends as if it were whole.
impl Drop for Http3Responder<'_, '_> {
    fn drop(&mut self) {
        if !self.has_ended {
            self.reset(Code::InternalError);
        }
    }
}
