//! Writes a request's body to the origin in HTTP/2.

use std::future::poll_fn;
use std::io;

use bytes::Bytes;
use h2::SendStream;
use hyper::header::HeaderMap;
use tokio::time::{Instant, timeout};

use crate::proxy::downstream::BodySource;
use crate::proxy::failure::Failure;
use crate::proxy::fields::{Field, Fields, add_to_map};
use crate::proxy::headers::{self, Client};
use crate::proxy::relay::progress::Progress;
use crate::proxy::request::RequestHead;
use crate::proxy::upload::Upload;
use crate::upstream_headers::UpstreamHeaders;

pub(super) struct BodySender<'a> {
    pub(super) client: &'a Client<'a>,
    pub(super) head: &'a RequestHead,
    pub(super) added: &'a UpstreamHeaders,
    pub(super) progress: &'a Progress,
}

impl BodySender<'_> {
    /// The outer error is the client's, and the inner one the origin's.
    pub(super) async fn run<S: BodySource>(
        &self,
        stream: &mut SendStream<Bytes>,
        upload: &mut Upload<'_, S>,
    ) -> Result<io::Result<()>, Failure> {
        loop {
            let trailers = upload.trailers.as_ref();
            let trailers = trailers.map(|it| headers::trailers_for_origin(it, self.head, self.client, self.added));
            let written = self.write(stream, &upload.buffer, trailers.as_ref()).await;
            // A body that is all here stays, in case the request is tried again.
            if written.is_err() || upload.has_ended() {
                return Ok(written);
            }
            upload.buffer = Vec::new();
            // Either side of a call may be silent for as long as the other is not.
            if upload.is_grpc() {
                self.progress.sending_ended.set(Some(Instant::now()));
            }
            upload.read().await?;
        }
    }

    async fn write(
        &self,
        stream: &mut SendStream<Bytes>,
        mut data: &[u8],
        trailers: Option<&Fields>,
    ) -> io::Result<()> {
        let ends_with_data = trailers.is_some_and(Fields::is_empty);
        if data.is_empty() && ends_with_data {
            return stream.send_data(Bytes::new(), true).map_err(io::Error::other);
        }
        while !data.is_empty() {
            stream.reserve_capacity(data.len());
            while stream.capacity() == 0 {
                let granted = timeout(self.progress.patience, poll_fn(|cx| stream.poll_capacity(cx))).await?;
                granted.ok_or(io::ErrorKind::ConnectionReset)?.map_err(io::Error::other)?;
            }
            let (part, rest) = data.split_at(stream.capacity().min(data.len()));
            let is_last = ends_with_data && rest.is_empty();
            stream.send_data(Bytes::copy_from_slice(part), is_last).map_err(io::Error::other)?;
            data = rest;
        }
        let Some(trailers) = trailers.filter(|_| !ends_with_data) else { return Ok(()) };
        let mut map = HeaderMap::new();
        add_to_map(&mut map, trailers.iter().map(Field::pair));
        stream.send_trailers(map).map_err(io::Error::other)
    }
}
