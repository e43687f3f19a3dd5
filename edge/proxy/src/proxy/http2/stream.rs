//! One stream: a request, its body and its response.

use std::future::poll_fn;
use std::io;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use bytes::Buf;
use h2::server::SendResponse;
use h2::{Reason, RecvStream, SendStream};
use hyper::header::{self, HeaderMap, HeaderValue};
use hyper::{Method, Request, Response, StatusCode};
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::timeout;
use whorl_schemas::Protocol;

use super::server::{LINGER, MIN_PROGRESS_BYTES, Session};
use crate::metrics;
use crate::proxy::alt_svc::Announcing;
use crate::proxy::downstream::{BodySource, Responder, ResponseHead, with_date};
use crate::proxy::fields::{Field, Fields, add_to_map};
use crate::proxy::forward::{self, Outcome};
use crate::proxy::own_reply::refuse;
use crate::proxy::request::RequestHead;
use crate::proxy::upload::Upload;
use crate::proxy::wire::LARGE_READ_BYTES;

/// About what a stream holds beside its head: its task, and a page of the edge's own.
pub(in crate::proxy) const STREAM_BYTES: usize = 8 << 10;
/// Room for a usual response's headers.
const USUAL_HEADERS: usize = 12;

/// Part of a response. It takes up room in its connection's queue until `h2` has written it.
#[derive(Default)]
pub(super) struct Data {
    bytes: io::Cursor<Vec<u8>>,
    _room: Option<OwnedSemaphorePermit>,
}

/// Counts a stream as open.
struct Open(Rc<Session>);

struct Http2Body {
    stream: RecvStream,
    /// By its `Content-Length`. The origin is told that length, so a body that has another must fail.
    unread_bytes: Option<u64>,
    has_ended: bool,
}

struct Http2Responder<'a> {
    session: &'a Session,
    respond: SendResponse<Data>,
    /// Once the head is sent.
    stream: Option<Result<SendStream<Data>, h2::Error>>,
    has_body: bool,
}

pub(super) fn serve(
    session: Rc<Session>,
    request: Request<RecvStream>,
    respond: SendResponse<Data>,
) -> impl Future<Output = ()> {
    let (parts, stream) = request.into_parts();
    let has_ended = stream.is_end_stream();
    let unread_bytes = parts.headers.get(header::CONTENT_LENGTH).and_then(|it| it.to_str().ok()?.parse().ok());
    let mut body = Http2Body { stream, unread_bytes, has_ended };
    let is_head = parts.method == Method::HEAD;
    let head = {
        let socket = session.socket.borrow();
        let target = socket.stand_ins.restore(parts.uri.path_and_query().map_or("", |it| it.as_str()).as_bytes());
        let authority = parts.uri.authority().map(|it| it.as_str().as_bytes());
        RequestHead::new(parts.method, authority, target, Protocol::Http2, Fields::from_map(&parts.headers))
    };
    let open = Open::new(session);
    async move {
        let session = &*open.0;
        let mut responder = Http2Responder { session, respond, stream: None, has_body: false };
        let shared = &session.worker.shared;
        let mut memory = shared.budgets.bytes(&session.peer);
        // A connection's only stream costs no more than a connection in HTTP/1 does.
        if session.open_streams.get() > 1 && !memory.grow(STREAM_BYTES + head.as_ref().map_or(0, RequestHead::size)) {
            metrics::count_failure("too_many_requests");
            return responder.respond.send_reset(Reason::REFUSED_STREAM);
        }
        let outcome = match &head {
            Ok(head) => {
                let mut upload = Upload::new(&mut body, &shared.limits);
                let mut announcing = Announcing::new(&mut responder, shared, &session.peer, head);
                let outcome = forward::handle(&session.worker, &session.peer, head, &mut upload, &mut announcing).await;
                // RFC 9113 allows resetting the stream here, but curl 7 would then drop the response.
                if matches!(outcome, Outcome::Answered) && !upload.has_ended() {
                    _ = Box::pin(upload.discard(session.peer.share(), LINGER)).await;
                }
                outcome
            }
            Err(failure) => {
                Box::pin(refuse(&session.worker, &session.peer, Protocol::Http2, &mut responder, *failure, is_head))
                    .await
            }
        };
        if let (Outcome::Broken, Some(Ok(stream))) = (outcome, &mut responder.stream) {
            stream.send_reset(Reason::INTERNAL_ERROR);
        }
    }
}

impl Open {
    fn new(session: Rc<Session>) -> Self {
        session.open_streams.update(|count| count + 1);
        session.peer.permit.set_busy(true);
        Self(session)
    }
}

impl Drop for Open {
    fn drop(&mut self) {
        self.0.open_streams.update(|count| count - 1);
        self.0.ended_streams.update(|count| count + 1);
        self.0.peer.permit.set_busy(self.0.open_streams.get() > 0);
    }
}

impl Http2Body {
    fn poll_read(&mut self, cx: &mut Context<'_>, into: &mut Vec<u8>) -> Poll<Result<Option<Fields>, h2::Error>> {
        let before = into.len();
        while into.len() - before < LARGE_READ_BYTES {
            let data = match self.stream.poll_data(cx)? {
                Poll::Ready(Some(data)) => data,
                Poll::Ready(None) if self.unread_bytes > Some(0) => {
                    return Poll::Ready(Err(Reason::PROTOCOL_ERROR.into()));
                }
                Poll::Ready(None) => {
                    let trailers = ready!(self.stream.poll_trailers(cx))?;
                    self.has_ended = true;
                    return Poll::Ready(Ok(Some(trailers.as_ref().map(Fields::from_map).unwrap_or_default())));
                }
                Poll::Pending if into.len() == before => return Poll::Pending,
                Poll::Pending => break,
            };
            self.stream.flow_control().release_capacity(data.len())?;
            if let Some(unread) = &mut self.unread_bytes {
                *unread = unread.checked_sub(data.len() as u64).ok_or(Reason::PROTOCOL_ERROR)?;
            }
            into.extend_from_slice(&data);
        }
        Poll::Ready(Ok(None))
    }
}

impl BodySource for Http2Body {
    fn unread_bytes(&self) -> Option<u64> {
        if self.has_ended { Some(0) } else { self.unread_bytes }
    }

    async fn read(&mut self, into: &mut Vec<u8>) -> io::Result<Option<Fields>> {
        poll_fn(|cx| self.poll_read(cx, into)).await.map_err(io::Error::other)
    }
}

impl Responder for Http2Responder<'_> {
    async fn send_continue(&mut self) -> io::Result<()> {
        let mut response = Response::new(());
        *response.status_mut() = StatusCode::CONTINUE;
        self.respond.send_informational(response).map_err(io::Error::other)
    }

    fn start<'a>(&mut self, head: ResponseHead<'_>, headers: impl Iterator<Item = (&'a str, &'a [u8])>) {
        let mut map = HeaderMap::with_capacity(USUAL_HEADERS);
        add_to_map(&mut map, headers);
        if !head.has_date {
            with_date(|date| add_to_map(&mut map, [("date", date)].into_iter()));
        }
        if let Some(length) = head.length {
            map.insert(header::CONTENT_LENGTH, HeaderValue::from(length));
        }
        let mut response = Response::new(());
        *response.status_mut() = head.status;
        *response.headers_mut() = map;
        self.has_body = head.has_body && head.length != Some(0);
        self.stream = Some(self.respond.send_response(response, !self.has_body));
        self.session.socket.borrow_mut().floods.count_response();
    }

    async fn send(&mut self, data: &[u8], trailers: Option<&Fields>) -> io::Result<()> {
        let Some(Ok(stream)) = &mut self.stream else { return Err(io::ErrorKind::ConnectionReset.into()) };
        if !self.has_body {
            return Ok(());
        }
        let session = self.session;
        if trailers.is_none() {
            session.socket.borrow_mut().floods.count_part();
        }
        let is_last = trailers.is_some_and(Fields::is_empty);
        let mut sending = std::pin::pin!(send_data(session, stream, data, is_last, trailers));
        if let Poll::Ready(sent) = poll_fn(|cx| Poll::Ready(sending.as_mut().poll(cx))).await {
            return sent.map_err(io::Error::other);
        }
        // A stream may wait behind others on a slow link, but not behind a trickle that only keeps the connection open.
        loop {
            let written = session.socket.borrow().written_bytes;
            match Box::pin(timeout(session.worker.shared.limits.client_timeout, &mut sending)).await {
                Ok(sent) => return sent.map_err(io::Error::other),
                Err(_)
                    if session.socket.borrow().written_bytes - written
                        >= session.open_streams.get() * MIN_PROGRESS_BYTES => {}
                Err(elapsed) => return Err(elapsed.into()),
            }
        }
    }

    fn poll_closed(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        match &mut self.stream {
            None => self.respond.poll_reset(cx).map(drop),
            Some(Ok(stream)) => stream.poll_reset(cx).map(drop),
            Some(Err(_)) => Poll::Ready(()),
        }
    }
}

/// It queues only what the client's windows let through, so a stream that is not read holds up no other.
async fn send_data(
    session: &Session,
    stream: &mut SendStream<Data>,
    mut data: &[u8],
    is_last: bool,
    trailers: Option<&Fields>,
) -> Result<(), h2::Error> {
    if data.is_empty() && is_last {
        return stream.send_data(Data::default(), true);
    }
    while !data.is_empty() {
        stream.reserve_capacity(data.len());
        let mut capacity = stream.capacity();
        while capacity == 0 {
            capacity = poll_fn(|cx| stream.poll_capacity(cx)).await.ok_or(Reason::CANCEL)??;
        }
        let (part, rest) = data.split_at(capacity.min(data.len()));
        let room = Arc::clone(&session.queue_room).acquire_many_owned(part.len() as u32).await.ok();
        stream.send_data(Data { bytes: io::Cursor::new(part.to_vec()), _room: room }, is_last && rest.is_empty())?;
        data = rest;
    }
    let Some(trailers) = trailers.filter(|_| !is_last) else { return Ok(()) };
    let mut map = HeaderMap::new();
    add_to_map(&mut map, trailers.iter().map(Field::pair));
    stream.send_trailers(map)
}

impl Buf for Data {
    fn remaining(&self) -> usize {
        self.bytes.remaining()
    }

    fn chunk(&self) -> &[u8] {
        self.bytes.chunk()
    }

    fn advance(&mut self, count: usize) {
        self.bytes.advance(count);
    }
}
