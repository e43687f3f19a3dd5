//! A request's trip to the origin, and the response's trip back. Both bodies can stream at once.

use std::future::poll_fn;
use std::io;

use hyper::StatusCode;
use whorl_schemas::Protocol;

use super::downstream::{BodySource, Responder, ResponseHead, has_body, names_upgrade};
use super::failure::Failure;
use super::fields::{Field, Fields};
use super::forward::Outcome;
use super::headers::{self, Client};
use super::http1::{BodyDecoder, Framing, HeadEnd, OriginHead};
use super::pool::OriginConnection;
use super::progress::Progress;
use super::request::RequestHead;
use super::sender::Sender;
use super::shares::Lease;
use super::upload::Upload;
use super::upstream::OriginStream;
use super::wire::{Input, LARGE_READ_BYTES, SMALL_READ_BYTES, Wire};
use super::worker::Worker;
use crate::beacon;
use crate::filter::RequestContext;
use crate::upstream_headers::UpstreamHeaders;

const MAX_RESPONSE_HEAD_BYTES: usize = 128 << 10;

pub(super) struct Relay<'a, 'r> {
    pub(super) worker: &'a Worker,
    pub(super) client: &'a Client<'a>,
    pub(super) head: &'a RequestHead,
    pub(super) added: &'a UpstreamHeaders,
    pub(super) context: &'a mut RequestContext<'r>,
}

/// How one try ended.
enum Tried {
    Answered {
        is_reusable: bool,
    },
    Upgraded,
    Broken,
    /// The connection ended before the first byte of an answer.
    Unanswered(io::Error),
    Failed(Failure),
}

impl Relay<'_, '_> {
    /// After an error, nothing has been sent to the client yet.
    pub(super) async fn run<S: BodySource>(
        mut self,
        upload: &mut Upload<'_, S>,
        memory: Lease<'_>,
        responder: &mut impl Responder,
    ) -> Result<Outcome, Failure> {
        let Worker { shared, pool } = self.worker;
        let _slot = tokio::select! {
            biased;
            slot = shared.budgets.origin_slot(self.client.peer) => slot,
            () = poll_fn(|cx| responder.poll_closed(cx)) => return Ok(Outcome::Broken),
            () = async { Box::pin(tokio::time::sleep(shared.limits.upstream_timeout)).await } => {
                return Err(Failure::TooManyRequests);
            }
        };
        drop(memory);
        // The time of an upload that streams is its client's, and says nothing of the origin.
        if upload.has_ended() {
            self.context.start_timing();
        }
        let mut may_retry = self.head.method.is_safe() && upload.has_ended();
        self.context.set_origin(&shared.origin.upstream);
        let mut kept = pool.take(may_retry);
        loop {
            let mut connection = match kept.take() {
                Some(connection) => connection,
                None => OriginConnection::new(Box::pin(shared.origin.connect()).await.map_err(|it| self.down(&it))?),
            };
            match self.try_on(&mut connection, upload, responder).await {
                Tried::Answered { is_reusable } => {
                    if is_reusable && connection.input.is_empty() {
                        pool.put(connection);
                    }
                    return Ok(Outcome::Answered);
                }
                Tried::Upgraded => return Ok(Outcome::Upgraded(connection)),
                Tried::Broken => return Ok(Outcome::Broken),
                // The origin may close a kept connection just as a request is written to it. The next is a new one.
                Tried::Unanswered(_) if may_retry => may_retry = false,
                Tried::Unanswered(error) => return Err(self.down(&error)),
                Tried::Failed(failure) => return Err(failure),
            }
        }
    }

    async fn try_on<S: BodySource>(
        &mut self,
        connection: &mut OriginConnection,
        upload: &mut Upload<'_, S>,
        responder: &mut impl Responder,
    ) -> Tried {
        let OriginConnection { wire, input, .. } = connection;
        let progress = Progress::new(self.worker.shared.limits.upstream_timeout);
        let sender = Sender { client: self.client, head: self.head, added: self.added, wire, progress: &progress };
        tokio::select! {
            biased;
            failure = sender.run(upload) => if progress.is_responding.get() {
                failure.count();
                Tried::Broken
            } else {
                Tried::Failed(failure)
            },
            tried = self.receive(wire, input, &progress, responder) => tried,
        }
    }

    async fn receive(
        &mut self,
        wire: &Wire<OriginStream>,
        input: &mut Input,
        progress: &Progress,
        responder: &mut impl Responder,
    ) -> Tried {
        let mut head_end = HeadEnd::default();
        let response = loop {
            if let Some(length) = head_end.find(input.unread()) {
                match OriginHead::parse(input.consume(length)) {
                    Ok(response) if response.is_interim() => continue,
                    Ok(response) => break response,
                    Err(cause) => return Tried::Failed(self.down(&cause)),
                }
            } else if input.unread().len() > MAX_RESPONSE_HEAD_BYTES {
                return Tried::Failed(self.down(&"its headers are too long"));
            }
            let error = match progress.read(wire, input, SMALL_READ_BYTES, responder).await {
                None => return Tried::Broken,
                Some(Ok(0)) => io::Error::other("it closed the connection with no answer"),
                Some(Ok(_)) => continue,
                Some(Err(error)) if error.kind() == io::ErrorKind::TimedOut => return Tried::Failed(self.silent()),
                Some(Err(error)) => error,
            };
            return if input.is_empty() { Tried::Unanswered(error) } else { Tried::Failed(self.down(&error)) };
        };
        let is_upgrade = response.status == StatusCode::SWITCHING_PROTOCOLS;
        if is_upgrade && (headers::upgrade_of(self.head).is_none() || headers::upgrades_to_http(&response.fields)) {
            return Tried::Failed(self.down(&"it switched to a protocol that was not asked for"));
        }
        let framing = self.start_response(&response, responder);
        progress.is_responding.set(true);

        let mut decoder = BodyDecoder::new(framing);
        let mut is_closed = false;
        loop {
            let Ok((data, trailers)) = decoder.decode(input, is_closed) else {
                self.down(&"its response is cut off or malformed").count();
                return Tried::Broken;
            };
            let trailers = trailers.map(|it| headers::end_to_end(&it).map(Field::pair).collect::<Fields>());
            if responder.send(data, trailers.as_ref()).await.is_err() {
                return Tried::Broken;
            } else if is_upgrade {
                return Tried::Upgraded;
            } else if trailers.is_some() {
                let is_reusable = response.keeps_alive && !is_closed && progress.is_sent_whole.get();
                return Tried::Answered { is_reusable };
            }
            match progress.read(wire, input, LARGE_READ_BYTES, responder).await {
                None => return Tried::Broken,
                Some(Ok(count)) => is_closed = count == 0,
                // Many servers close TLS without a word, as nginx allows them to.
                Some(Err(error)) if error.kind() == io::ErrorKind::UnexpectedEof => is_closed = true,
                Some(Err(error)) => {
                    if error.kind() == io::ErrorKind::TimedOut { self.silent() } else { self.down(&error) }.count();
                    return Tried::Broken;
                }
            }
        }
    }

    /// Counts the response and passes its head on. Returns how its body is framed.
    fn start_response(&mut self, response: &OriginHead, responder: &mut impl Responder) -> Framing {
        let OriginHead { status, fields, framing, .. } = response;
        let (content, link) = beacon::examine(|name| fields.all(name).map(|it| it.text), !self.head.method.is_safe());
        self.context.answered(*status, content, headers::is_cacheable(fields));
        let has_body = has_body(&self.head.method, *status);
        let may_have_length = !status.is_informational() && *status != StatusCode::NO_CONTENT;
        let head = ResponseHead {
            status: *status,
            reason: &response.reason,
            length: framing.length().filter(|_| may_have_length),
            has_body,
            has_date: fields.first("date").is_some(),
            is_last: false,
        };
        let link = link.filter(|_| self.context.wants_beacon).map(|link| ("link", link.as_bytes()));
        let upgrade =
            fields.all("upgrade").filter(|_| self.head.protocol == Protocol::Http11 && names_upgrade(*status));
        responder.start(head, headers::end_to_end(fields).chain(upgrade).map(Field::pair).chain(link));
        if has_body { *framing } else { Framing::Length(0) }
    }

    fn down(&self, cause: &dyn std::fmt::Display) -> Failure {
        tracing::warn!(request_id = %self.context.id, "{}: {cause}", self.worker.shared.origin.upstream);
        Failure::OriginDown
    }

    fn silent(&self) -> Failure {
        let patience = self.worker.shared.limits.upstream_timeout;
        tracing::warn!(request_id = %self.context.id, "{} gave no answer for {patience:?}", self.worker.shared.origin.upstream);
        Failure::OriginTimeout(patience)
    }
}
