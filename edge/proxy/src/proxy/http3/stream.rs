//! One stream: a request, its body and its response.

use quinn::{RecvStream, SendStream};
use tokio::time::timeout;
use whorl_schemas::Protocol;

use super::body::Http3Body;
use super::frames::{Code, FrameReader, HEADERS, is_defined};
use super::head::Section;
use super::responder::Http3Responder;
use super::session::Session;
use crate::metrics;
use crate::proxy::alt_svc::Announcing;
use crate::proxy::failure::Failure;
use crate::proxy::forward::{self, Outcome};
use crate::proxy::http2::{Kind, LINGER, STREAM_BYTES};
use crate::proxy::own_reply::refuse;
use crate::proxy::request::{MAX_HEAD_BYTES, RequestHead};
use crate::proxy::shares::Lease;
use crate::proxy::upload::Upload;

/// An error ends the connection.
pub(super) async fn serve(session: &Session<'_>, send: SendStream, receive: RecvStream) -> Result<(), Code> {
    let mut responder = Http3Responder::new(session, send);
    let mut frames = FrameReader::new(receive);
    match exchange(session, &mut frames, &mut responder).await {
        Ok(()) => {
            session.floods.borrow_mut().count_response();
            Ok(())
        }
        Err(code) if code.is_fatal() => Err(code),
        Err(code) => {
            frames.stop(code);
            responder.reset(code);
            session.spend(Kind::Reset)
        }
    }
}

async fn exchange(
    session: &Session<'_>,
    frames: &mut FrameReader,
    responder: &mut Http3Responder<'_, '_>,
) -> Result<(), Code> {
    let shared = &session.worker.shared;
    let mut memory = shared.budgets.bytes(session.peer);
    let section = timeout(shared.limits.client_timeout, read_head(session, frames, &mut memory)).await;
    let section = section.or(Err(Code::RequestIncomplete))??;
    let _under_way = session.begin_request();
    let is_head = section.as_ref().is_ok_and(Section::is_for_head);
    match section.and_then(Section::into_head) {
        Ok((head, length)) => {
            memory = shared.budgets.bytes(session.peer);
            reserve(session, &mut memory, head.size())?;
            Box::pin(answer(session, &head, length, frames, responder)).await?;
        }
        Err(failure) => {
            let refusing = refuse(session.worker, session.peer, Protocol::Http3, responder, failure, is_head);
            if matches!(Box::pin(refusing).await, Outcome::Broken) {
                return Err(Code::RequestCancelled);
            }
        }
    }
    frames.stop(Code::NoError);
    responder.delivered().await;
    Ok(())
}

async fn read_head(
    session: &Session<'_>,
    frames: &mut FrameReader,
    memory: &mut Lease<'_>,
) -> Result<Result<Section, Failure>, Code> {
    loop {
        match frames.next().await?.ok_or(Code::RequestIncomplete)? {
            HEADERS => break,
            kind if is_defined(kind) => return Err(Code::FrameUnexpected),
            _ => session.spend(Kind::Empty)?,
        }
    }
    if frames.left > MAX_HEAD_BYTES as u64 {
        return Ok(Err(Failure::HeadTooLarge));
    }
    reserve(session, memory, frames.left as usize)?;
    let mut block = Vec::with_capacity(frames.left as usize);
    frames.read_payload(&mut block).await?;
    Section::decode(&block).or(Err(Code::DecompressionFailed))
}

/// A connection's only stream costs no more than a connection in HTTP/1 does.
fn reserve(session: &Session<'_>, memory: &mut Lease<'_>, head_bytes: usize) -> Result<(), Code> {
    if session.streams.get() > 1 && !memory.grow(STREAM_BYTES + head_bytes) {
        metrics::count_failure("too_many_requests");
        return Err(Code::RequestRejected);
    }
    Ok(())
}

async fn answer(
    session: &Session<'_>,
    head: &RequestHead,
    length: Option<u64>,
    frames: &mut FrameReader,
    responder: &mut Http3Responder<'_, '_>,
) -> Result<(), Code> {
    let Session { worker, peer, .. } = *session;
    let mut body = Http3Body::new(session, frames, length);
    let mut upload = Upload::new(&mut body, &worker.shared.limits);
    let mut announcing = Announcing::new(responder, &worker.shared, peer, head);
    let is_answered =
        matches!(forward::handle(worker, peer, head, &mut upload, &mut announcing).await, Outcome::Answered);
    // A client that is told to stop sending may drop the response.
    if is_answered && !upload.has_ended() {
        _ = upload.discard(peer.share(), LINGER).await;
    }
    match body.fault {
        Some(code) if code.is_fatal() || code == Code::RequestCancelled && !is_answered => Err(code),
        _ if is_answered => Ok(()),
        _ => Err(Code::InternalError),
    }
}
