//! One try at an origin in HTTP/2.

mod connection;
mod sender;

use std::borrow::Cow;
use std::future::{pending, poll_fn};
use std::io;
use std::task::Poll;

use bytes::Bytes;
use h2::client::ResponseFuture;
use h2::{Reason, RecvStream};
use hyper::header::{self, HeaderMap, HeaderValue};
use hyper::{Request, Uri};
use percent_encoding::{AsciiSet, CONTROLS, percent_encode};

pub(in crate::proxy) use self::connection::Http2Connection;
use self::sender::BodySender;
use super::progress::Progress;
use super::{Relay, Tried, Try};
use crate::proxy::downstream::{BodySource, Responder, has_body};
use crate::proxy::failure::Failure;
use crate::proxy::fields::{Field, Fields, add_to_map};
use crate::proxy::headers;
use crate::proxy::http1::{Framing, OriginHead};
use crate::proxy::origin::Origin;
use crate::proxy::upload::Upload;
use crate::proxy::upstream::Address;

/// What the `http` crate refuses in a path or a query, beside all that is not ASCII.
const ENCODED: &AsciiSet = &CONTROLS.add(b'"').add(b'<').add(b'>').add(b'`');

impl Relay<'_, '_> {
    pub(super) async fn try_http2<S: BodySource>(
        &mut self,
        attempt: Try<'_>,
        upload: &mut Upload<'_, S>,
        responder: &mut impl Responder,
    ) -> Tried {
        let pool = &self.worker.http2_pool;
        let origin = attempt.origin;
        let length = upload.unread_bytes().map(|unread| unread + upload.buffer.len() as u64);
        let Some(request) = self.http2_head(origin, length) else {
            return Tried::Failed(Failure::BadRequest("has a target that HTTP/2 cannot carry"));
        };
        let kept = attempt.may_reuse.then(|| pool.take(origin.id, attempt.may_retry)).flatten();
        let mut connection = match kept {
            Some(connection) => connection,
            None => match origin.connect(true).await {
                Err(error) => return Tried::Unreachable(error),
                Ok(stream) => match Http2Connection::open(stream).await {
                    Ok(connection) => connection,
                    Err(error) => return unanswered(error),
                },
            },
        };
        let is_empty = upload.buffer.is_empty() && upload.trailers.as_ref().is_some_and(Fields::is_empty);
        let (response, mut stream) = match connection.sender.send_request(request, is_empty) {
            Ok(begun) => begun,
            Err(error) => return Tried::Declined(io::Error::other(error)),
        };
        let progress = Progress::new(self.site.upstream_timeout);
        let sender = BodySender { client: self.client, head: self.head, added: self.added, progress: &progress };
        let sending = async {
            let written = if is_empty { Ok(Ok(())) } else { sender.run(&mut stream, upload).await };
            progress.end_sending(&written?);
            pending::<Result<(), Failure>>().await
        };
        let tried = tokio::select! {
            biased;
            Err(failure) = sending => progress.after_failed_upload(failure),
            outcome = self.receive_http2(origin, response, &progress, responder) => outcome.err().unwrap_or(Tried::Answered),
        };
        if matches!(tried, Tried::Answered) && progress.is_sent_whole.get() {
            pool.put(origin.id, connection);
        }
        tried
    }

    fn http2_head(&self, origin: &Origin, length: Option<u64>) -> Option<Request<()>> {
        let head = self.head;
        let mut map = HeaderMap::new();
        headers::for_origin(head, self.client, self.added, |name, value| {
            add_to_map(&mut map, [(name, value)].into_iter());
        });
        add_to_map(&mut map, self.added.pairs());
        if head.fields.has_item("te", "trailers") {
            map.insert(header::TE, HeaderValue::from_static("trailers"));
        }
        if let Some(length) = length.filter(|length| *length > 0 || !head.method.is_safe()) {
            map.insert(header::CONTENT_LENGTH, length.into());
        }
        let uri = Uri::builder()
            .scheme(if matches!(origin.upstream.address, Address::Tls(_)) { "https" } else { "http" })
            .authority(head.fields.first("host")?)
            .path_and_query(&*Cow::from(percent_encode(head.target_as_sent(), ENCODED)));
        let mut request = Request::new(());
        *request.method_mut() = head.method.clone();
        *request.uri_mut() = uri.build().ok()?;
        *request.headers_mut() = map;
        Some(request)
    }

    async fn receive_http2(
        &mut self,
        origin: &Origin,
        response: ResponseFuture,
        progress: &Progress,
        responder: &mut impl Responder,
    ) -> Result<(), Tried> {
        let response = progress.wait(async { Ok(response.await) }, responder).await.ok_or(Tried::Broken)?;
        let response = response.map_err(|_| Tried::Failed(self.silent(origin)))?.map_err(unanswered)?;
        let (parts, mut body) = response.into_parts();
        let fields = Fields::from_map(&parts.headers);
        let may_have_body = has_body(&self.head.method, parts.status);
        // gRPC puts an error into a head that ends the stream, and its clients take it in no other form.
        let is_empty = may_have_body && body.is_end_stream();
        let length = if is_empty { Some(0) } else { fields.first("content-length").and_then(|it| it.parse().ok()) };
        let head = OriginHead {
            status: parts.status,
            reason: parts.status.canonical_reason().unwrap_or_default().into(),
            fields,
            framing: length.map_or(Framing::Chunked, Framing::Length),
            keeps_alive: true,
        };
        self.start_response(origin, &head, may_have_body, responder);
        progress.is_responding.set(true);
        let mut is_first = true;
        loop {
            let reading = read(&mut body, std::mem::take(&mut is_first));
            let outcome = progress.wait(reading, responder).await.ok_or(Tried::Broken)?;
            let (data, trailers) = outcome.map_err(|error| self.cut_off(origin, &error))?;
            let passed = if may_have_body { &data[..] } else { &[] };
            responder.send(passed, trailers.as_ref()).await.map_err(|_| Tried::Broken)?;
            if trailers.is_some() {
                return Ok(());
            }
            _ = body.flow_control().release_capacity(data.len());
        }
    }
}

/// The next part of a body, and its trailers if that is the last. The first part does not wait, so that the head leaves.
async fn read(body: &mut RecvStream, is_first: bool) -> io::Result<(Bytes, Option<Fields>)> {
    let data = poll_fn(|cx| match body.poll_data(cx) {
        Poll::Pending if is_first => Poll::Ready(Some(Ok(Bytes::new()))),
        polled => polled,
    });
    if let Some(data) = data.await {
        return Ok((data.map_err(io::Error::other)?, body.is_end_stream().then(Fields::default)));
    }
    let trailers = body.trailers().await.map_err(io::Error::other)?.as_ref().map(Fields::from_map).unwrap_or_default();
    Ok((Bytes::new(), Some(headers::end_to_end(&trailers).map(Field::pair).collect())))
}

fn unanswered(error: h2::Error) -> Tried {
    let is_declined = match error.reason() {
        Some(Reason::NO_ERROR) => error.is_go_away(),
        reason => reason == Some(Reason::REFUSED_STREAM),
    };
    if is_declined && error.is_remote() {
        Tried::Declined(io::Error::other(error))
    } else {
        Tried::Unanswered(io::Error::other(format!("it gave no answer in HTTP/2: {error}")))
    }
}
