//! Writes a response to a client.

use std::cell::Cell;
use std::io;
use std::task::{Context, Poll};
use std::time::Duration;

use hyper::StatusCode;
use tokio_util::sync::CancellationToken;

use super::body::write_chunk;
use super::head::{write_field, write_length};
use crate::proxy::connection::ClientStream;
use crate::proxy::downstream::{Responder, ResponseHead, names_upgrade, with_date};
use crate::proxy::fields::Fields;
use crate::proxy::upload::MAX_UNASKED_BODY_BYTES;
use crate::proxy::wire::Wire;

/// For a usual head and a small body.
const BUFFER_BYTES: usize = 2048;

pub(super) struct Http1Responder<'a> {
    pub(super) wire: &'a Wire<ClientStream>,
    pub(super) draining: &'a CancellationToken,
    pub(super) patience: Duration,
    pub(super) is_http11: bool,
    /// Of the request's body. `None` if that is not known, or the body has failed.
    pub(super) unread_bytes: &'a Cell<Option<u64>>,
    /// Whether the client holds its body back until it is told to send it.
    pub(super) awaits_continue: bool,
    /// Whether another request may follow. The response can turn it off.
    pub(super) keeps_alive: bool,
    pub(super) is_chunked: bool,
    pub(super) unsent: Vec<u8>,
}

impl Responder for Http1Responder<'_> {
    async fn send_continue(&mut self) -> io::Result<()> {
        self.awaits_continue = false;
        self.wire.write(b"HTTP/1.1 100 Continue\r\n\r\n", self.patience).await
    }

    fn start<'a>(&mut self, head: ResponseHead<'_>, headers: impl Iterator<Item = (&'a str, &'a [u8])>) {
        let is_streamed = head.has_body && head.length.is_none();
        let can_skip_body = match self.unread_bytes.get() {
            Some(0) => true,
            Some(bytes) => bytes <= MAX_UNASKED_BODY_BYTES && !self.awaits_continue,
            None => false,
        };
        self.is_chunked = is_streamed && self.is_http11;
        self.keeps_alive &=
            can_skip_body && !head.is_last && is_streamed == self.is_chunked && !self.draining.is_cancelled();

        let out = &mut self.unsent;
        out.reserve(BUFFER_BYTES);
        for part in ["HTTP/1.1 ", head.status.as_str(), " ", head.reason, "\r\n"] {
            out.extend_from_slice(part.as_bytes());
        }
        headers.for_each(|(name, value)| write_field(out, name, value));
        if !head.has_date {
            with_date(|date| write_field(out, "date", date));
        }
        if let Some(length) = head.length {
            write_length(out, length);
        } else if self.is_chunked {
            write_field(out, "transfer-encoding", b"chunked");
        }
        if names_upgrade(head.status) && self.is_http11 {
            write_field(out, "connection", b"upgrade");
        }
        if !self.keeps_alive && head.status != StatusCode::SWITCHING_PROTOCOLS {
            write_field(out, "connection", b"close");
        } else if !self.is_http11 {
            write_field(out, "connection", b"keep-alive");
        }
        out.extend_from_slice(b"\r\n");
    }

    async fn send(&mut self, data: &[u8], trailers: Option<&Fields>) -> io::Result<()> {
        let mut out = std::mem::take(&mut self.unsent);
        if self.is_chunked {
            write_chunk(&mut out, data, trailers);
        } else if !out.is_empty() {
            out.extend_from_slice(data);
        }
        self.wire.write(if out.is_empty() && !self.is_chunked { data } else { &out }, self.patience).await
    }

    fn poll_closed(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        self.wire.poll_closed(cx)
    }
}
