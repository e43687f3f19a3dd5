//! Writes a request to the origin in HTTP/1.

use std::future::pending;
use std::io;

use super::progress::Progress;
use crate::proxy::downstream::BodySource;
use crate::proxy::failure::Failure;
use crate::proxy::headers::{self, Client};
use crate::proxy::http1::{write_chunk, write_field, write_length};
use crate::proxy::origin::OriginStream;
use crate::proxy::request::RequestHead;
use crate::proxy::upload::Upload;
use crate::proxy::wire::Wire;
use crate::upstream_headers::UpstreamHeaders;

/// For the request line's fixed parts, each header's punctuation, and the edge's own short headers.
const HEAD_OVERHEAD_BYTES: usize = 384;

pub(super) struct Sender<'a> {
    pub(super) client: &'a Client<'a>,
    pub(super) head: &'a RequestHead,
    pub(super) added: &'a UpstreamHeaders,
    pub(super) wire: &'a Wire<OriginStream>,
    pub(super) progress: &'a Progress,
}

impl Sender<'_> {
    /// It returns only if the client's body fails. An origin that takes no more of the request may still have answered.
    pub(super) async fn run<S: BodySource>(self, upload: &mut Upload<'_, S>) -> Failure {
        match self.send(upload).await {
            Ok(written) => self.progress.end_sending(&written),
            Err(failure) => return failure,
        }
        pending().await
    }

    async fn send<S: BodySource>(&self, upload: &mut Upload<'_, S>) -> Result<io::Result<()>, Failure> {
        let has_trailers = match &upload.trailers {
            Some(trailers) => !trailers.is_empty(),
            None => self.head.fields.first("trailer").is_some(),
        };
        let length = upload.unread_bytes().filter(|_| !has_trailers).map(|unread| unread + upload.buffer.len() as u64);
        let mut out = self.encode_head(length);
        loop {
            if length.is_some() {
                out.extend_from_slice(&upload.buffer);
            } else {
                let trailers = upload
                    .trailers
                    .as_ref()
                    .map(|it| headers::trailers_for_origin(it, self.head, self.client, self.added));
                write_chunk(&mut out, &upload.buffer, trailers.as_ref());
            }
            // A body that is all here stays, in case the request is tried again.
            if upload.has_ended() {
                return Ok(self.wire.write(&out, self.progress.patience).await);
            }
            upload.buffer = Vec::new();
            if let Err(error) = self.wire.write(&std::mem::take(&mut out), self.progress.patience).await {
                return Ok(Err(error));
            }
            Box::pin(upload.read()).await?;
        }
    }

    /// With no length, the body is chunked.
    fn encode_head(&self, length: Option<u64>) -> Vec<u8> {
        let head = self.head;
        let mut out = Vec::with_capacity(head.size() + self.added.lines().len() + HEAD_OVERHEAD_BYTES);
        for part in [head.method.as_str().as_bytes(), b" ", head.target_as_sent(), b" HTTP/1.1\r\n"] {
            out.extend_from_slice(part);
        }
        write_field(&mut out, "host", head.fields.first("host").unwrap_or_default().as_bytes());
        headers::for_origin(head, self.client, self.added, |name, value| write_field(&mut out, name, value));
        out.extend_from_slice(self.added.lines());
        if head.fields.has_item("te", "trailers") {
            write_field(&mut out, "te", b"trailers");
            write_field(&mut out, "connection", b"te");
        }
        if let Some(protocols) = headers::upgrade_of(head) {
            write_field(&mut out, "connection", b"upgrade");
            write_field(&mut out, "upgrade", protocols.as_bytes());
        }
        match length {
            None => write_field(&mut out, "transfer-encoding", b"chunked"),
            Some(0) if head.method.is_safe() => {}
            Some(length) => write_length(&mut out, length),
        }
        out.extend_from_slice(b"\r\n");
        out
    }
}
