//! A request's trip to an origin, and the response's trip back. Both bodies can stream at once.

mod http1;
mod http2;
mod progress;
mod sender;

use std::future::poll_fn;
use std::io;

use hyper::StatusCode;
use tokio::time::Instant;
use whorl_schemas::Protocol;

pub(super) use self::http2::Http2Connection;
use super::downstream::{BodySource, Responder, ResponseHead, names_upgrade};
use super::failure::Failure;
use super::fields::Field;
use super::forward::Outcome;
use super::headers::{self, Client};
use super::http1::OriginHead;
use super::origin::Origin;
use super::pool::OriginConnection;
use super::request::RequestHead;
use super::shares::Lease;
use super::sites::Site;
use super::upload::Upload;
use super::worker::Worker;
use crate::beacon;
use crate::filter::RequestContext;
use crate::upstream_headers::UpstreamHeaders;

const MAX_RESPONSE_HEAD_BYTES: usize = 128 << 10;

pub(super) struct Relay<'a, 'r> {
    pub(super) worker: &'a Worker,
    pub(super) site: &'a Site,
    pub(super) client: &'a Client<'a>,
    pub(super) head: &'a RequestHead,
    pub(super) added: &'a UpstreamHeaders,
    pub(super) context: &'a mut RequestContext<'r>,
}

#[derive(Clone, Copy)]
struct Try<'a> {
    origin: &'a Origin,
    /// Whether it may go on a connection that was kept.
    may_reuse: bool,
    /// Whether the request will be sent again if this gets no answer.
    may_retry: bool,
}

/// How one try ended.
enum Tried {
    Answered,
    Upgraded(Box<OriginConnection>),
    Broken,
    /// There was no connection, so nothing has been sent.
    Unreachable(io::Error),
    /// The origin says that it has not acted on the request.
    Declined(io::Error),
    /// The connection ended before there was anything to pass on.
    Unanswered(io::Error),
    Failed(Failure),
}

impl Relay<'_, '_> {
    /// After an error, nothing has been sent to the client yet.
    ///
    /// A request is sent at most twice, so one that crashes its origin cannot take a whole pool down.
    pub(super) async fn run<S: BodySource>(
        mut self,
        upload: &mut Upload<'_, S>,
        memory: Lease<'_>,
        responder: &mut impl Responder,
    ) -> Result<Outcome, Failure> {
        let site = self.site;
        let _slot = tokio::select! {
            biased;
            slot = self.worker.shared.budgets.origin_slot(self.client.peer) => slot,
            () = poll_fn(|cx| responder.poll_closed(cx)) => return Ok(Outcome::Broken),
            () = async { Box::pin(tokio::time::sleep(site.upstream_timeout)).await } => {
                return Err(Failure::TooManyRequests);
            }
        };
        drop(memory);
        // The time of an upload that streams is its client's, and says nothing of the origin.
        let is_whole = upload.has_ended();
        if is_whole {
            self.context.start_timing();
        }
        let mut turn = site.balancer.turn();
        let mut member = turn.next().ok_or(Failure::OriginDown)?;
        let mut was_sent = false;
        let mut first_refusal = None;
        loop {
            let origin = &*member.origin;
            self.context.set_origin(&origin.name);
            let may_resend = is_whole && !was_sent;
            let attempt = Try { origin, may_reuse: !was_sent, may_retry: may_resend && self.head.method.is_safe() };
            let is_http2 = upload.is_grpc() || origin.upstream.is_http2 && headers::upgrade_of(self.head).is_none();
            let tried = if is_http2 {
                Box::pin(self.try_http2(attempt, upload, responder)).await
            } else {
                self.try_http1(attempt, upload, responder).await
            };
            match tried {
                Tried::Answered => return Ok(Outcome::Answered),
                Tried::Upgraded(connection) => return Ok(Outcome::Upgraded(connection)),
                Tried::Broken => return Ok(Outcome::Broken),
                Tried::Failed(failure) => {
                    if matches!(failure, Failure::OriginTimeout(_)) {
                        origin.liveness.note_silence();
                    }
                    return Err(failure);
                }
                Tried::Unreachable(error) => {
                    origin.liveness.state.mark_down(&error);
                    let has_time = first_refusal.get_or_insert_with(Instant::now).elapsed() < site.upstream_timeout;
                    member = turn.next().filter(|_| has_time).ok_or_else(|| self.down(origin, &error))?;
                    continue;
                }
                Tried::Declined(_) if may_resend => {}
                // The origin may close a kept connection just as a request is written to it, or may have died.
                Tried::Unanswered(_) if attempt.may_retry => {}
                Tried::Declined(error) | Tried::Unanswered(error) => return Err(self.down(origin, &error)),
            }
            was_sent = true;
            // If all others are down, the same one is the best bet.
            turn = site.balancer.turn_after(member);
            member = turn.next().ok_or(Failure::OriginDown)?;
        }
    }

    /// Counts the response and passes its head on.
    fn start_response(
        &mut self,
        origin: &Origin,
        response: &OriginHead,
        has_body: bool,
        responder: &mut impl Responder,
    ) {
        origin.liveness.note_answer();
        let OriginHead { status, fields, framing, .. } = response;
        let (content, link) = beacon::examine(|name| fields.all(name).map(|it| it.text), !self.head.method.is_safe());
        self.context.answered(*status, content, headers::is_cacheable(fields));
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
    }

    /// For an error after the response has begun.
    fn cut_off(&self, origin: &Origin, error: &io::Error) -> Tried {
        if error.kind() == io::ErrorKind::TimedOut { self.silent(origin) } else { self.down(origin, error) }.count();
        Tried::Broken
    }

    fn down(&self, origin: &Origin, cause: &dyn std::fmt::Display) -> Failure {
        tracing::warn!(request_id = %self.context.id, "{}: {cause}", origin.name);
        Failure::OriginDown
    }

    fn silent(&self, origin: &Origin) -> Failure {
        let patience = self.site.upstream_timeout;
        tracing::warn!(request_id = %self.context.id, "{} gave no answer for {patience:?}", origin.name);
        Failure::OriginTimeout(patience)
    }
}
