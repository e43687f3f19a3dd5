//! From a request to its verdict, and from that to a reply or to leave to pass.

use std::borrow::Cow;

use bytes::Bytes;
use hyper::{Response, StatusCode};
use whorl_networks::Location;
use whorl_protect::{Answer, Mitigation, Protection, Subject, Visit};
use whorl_schemas::{Connection, Event, Level, ProtectMode, Request, Timestamp};
use whorl_scorer::{Action, Attack, Scorer, Verdict};

use super::rule_log::record;
use super::{Filter, RequestContext};
use crate::arrival::Arrival;
use crate::challenge::Exchange;
use crate::pages::{self, LocalReply, RequestId};
use crate::site::Front;
use crate::upstream_headers::UpstreamHeaders;
use crate::{beacon, rule_replies};

/// A request that may pass with its headers for the origin, or the edge's own reply.
pub(crate) type Judged<'a> = Result<(RequestContext<'a>, UpstreamHeaders), Response<Bytes>>;

impl Filter {
    /// The edge's own reply, if that is certain whatever the body holds. Otherwise the request is not counted yet.
    pub(crate) fn on_head(&self, request: &Request<'_>, front: Front<'_>) -> Option<Response<Bytes>> {
        let attack = self.inspect_here(request, front.site).unwrap_or_default();
        self.judge(request, None, front, |scorer, request| scorer.score_if_refused(request, attack))?.err()
    }

    /// Lets the request pass with headers for the origin, or gives the edge's own reply.
    pub(crate) fn on_request<'a>(
        &'a self,
        request: &Request<'a>,
        body: Option<&[u8]>,
        attack: Attack,
        front: Front<'a>,
    ) -> Judged<'a> {
        let judged =
            self.judge(request, body, front, |scorer, request| Some(scorer.score_inspected(request, None, attack)));
        judged.expect("it was given a verdict")
    }

    /// The reply to a solution, or else a challenge, for a request that has been scored and counted elsewhere.
    pub(crate) fn challenge_again(&self, request: &Request<'_>, front: Front<'_>) -> Response<Bytes> {
        let exchange = self.exchange(request, front);
        self.answer_own(&exchange).unwrap_or_else(|| exchange.challenge(Some(Level::Proof), Subject(0)))
    }

    fn exchange<'a>(&'a self, request: &'a Request<'a>, front: Front<'a>) -> Exchange<'a> {
        Exchange { signer: &self.signer, request, front, id: RequestId::new(), now: Timestamp::now() }
    }

    /// The beacon and solutions are Whorl's own requests, which are neither scored nor reported.
    fn answer_own(&self, exchange: &Exchange<'_>) -> Option<Response<Bytes>> {
        let log = |action| exchange.front.entry.into_iter().for_each(|entry| entry.answered_own(exchange.id, action));
        if exchange.request.path == Some(beacon::PATH) {
            log("beacon");
            self.protection().beacon(&beacon::page_of(exchange.request), exchange.now);
            return Some(pages::empty(StatusCode::NO_CONTENT, "beacon", exchange.id));
        }
        let (reply, passed) = exchange.take_solution()?;
        log("solution");
        if let Some(passed) = passed {
            self.protection().passed(passed.id, passed.subject, passed.time);
        }
        Some(reply)
    }

    /// `None` if `score` gives no verdict.
    fn judge<'a>(
        &'a self,
        arrived: &Request<'a>,
        body: Option<&[u8]>,
        front: Front<'a>,
        score: impl for<'s> FnOnce(&'s mut Scorer, &Request<'_>) -> Option<Verdict<'s>>,
    ) -> Option<Judged<'a>> {
        let exchange = self.exchange(arrived, front);
        if let Some(reply) = self.answer_own(&exchange) {
            return Some(Err(reply));
        }
        let Exchange { id, now, .. } = exchange;
        let shown = self.signer.pass_in(arrived, now);
        let mut visit = self.protection().arrive(arrived, shown, now);
        let facts = visit.facts();
        let mut request = *arrived;
        request.ts = Some(now);
        request.body = body;
        let connection = Connection { request_id: Some(id.bits()), ..arrived.connection.copied().unwrap_or_default() };
        request.connection = Some(&connection);
        facts.add_to(&mut request);
        let databases = self.locator.databases();
        let location = request.ip.filter(|_| !databases.is_empty()).map(|ip| databases.locate(ip));
        request.lacking |= databases.lacking(request.ip);
        if let Some(location) = &location {
            location.add_to(&mut request);
        }

        let mut scorer = self.scorer_for(front.site);
        let mut verdict = score(&mut scorer, &request)?;
        let (mitigation, mode) = {
            let mut protection = self.protection();
            (protection.decide(&mut visit, &request, &mut verdict), protection.mode_for(&verdict))
        };
        record(&request, &verdict, mitigation, id);
        if let Some(entry) = front.entry {
            entry.judged(id, &verdict, location.as_ref());
        }
        let reply = refusal(&exchange, &request, &verdict, mitigation, &visit);
        let context = RequestContext {
            id,
            wants_beacon: mode != ProtectMode::Off,
            filter: self,
            entry: front.entry,
            pending_limits: verdict.pending_limits(&request),
            event: self.event(arrived, location.as_ref(), &verdict, id, now),
            visit: reply.is_none().then_some(visit),
            answer: Answer::default(),
            sent: None,
        };
        Some(match reply {
            Some(reply) => Err(reply),
            None => Ok((
                context,
                UpstreamHeaders::new(&request, &verdict, id, Arrival::resumed_by(&request, exchange.scope()).as_ref()),
            )),
        })
    }

    /// A refused request has no status. With one, a rule on `error_ratio_1h` would keep itself true for ever.
    fn event<'a>(
        &'a self,
        request: &Request<'a>,
        location: Option<&Location<'_>>,
        verdict: &Verdict<'_>,
        id: RequestId,
        now: Timestamp,
    ) -> Option<Event<'a>> {
        let reporter = self.reporter.as_ref()?;
        let fingerprint = request.fingerprint();
        let pick = reporter.pick(fingerprint, request.ip, verdict.action(), now)?;
        let mut event = Event::new(fingerprint);
        event.ts = Some(now);
        event.ip = request.ip;
        event.asn = location.and_then(|it| it.asn);
        event.country = location.and_then(|it| it.country).map(Cow::Borrowed);
        event.protocol = request.protocol;
        event.ua = request.ua.map(Cow::Borrowed);
        event.path = request.path.map(Cow::Borrowed);
        event.method = request.method.map(Cow::Borrowed);
        event.host = request.host.map(Cow::Borrowed);
        // A query may hold a secret.
        event.referer = request.referer_text().and_then(|url| url.split(['?', '#']).next()).map(Cow::Borrowed);
        event.edge = Some(Cow::Borrowed(&self.name));
        event.heuristic = Some(verdict.is_by_heuristics());
        event.weight = pick.weight;
        event.sample_weight = pick.sample_weight;
        if event.sample_weight > 0 || verdict.action().is_refusal() {
            event.request_id = Some(id.to_string().into());
            verdict.record_in(&mut event);
        }
        Some(event)
    }
}

/// The edge's own reply, unless the request may pass.
fn refusal(
    exchange: &Exchange<'_>,
    request: &Request<'_>,
    verdict: &Verdict<'_>,
    mitigation: Mitigation,
    visit: &Visit,
) -> Option<Response<Bytes>> {
    let challenge = |level| exchange.challenge(level, Protection::subject(visit, verdict));
    let page = |reply: LocalReply| reply.page(&exchange.audience());
    let seconds = verdict.retry_after_seconds().unwrap_or(1);
    Some(match (verdict.action(), mitigation) {
        (_, Mitigation::Challenge(level)) => challenge(Some(level)),
        (_, Mitigation::Queue) => challenge(None),
        (_, Mitigation::Ration) => page(LocalReply::Ration { seconds }),
        (_, Mitigation::Throttle) => page(LocalReply::Throttle { seconds }),
        (Action::Block, _) => {
            rule_replies::reply(verdict, request, exchange.id).unwrap_or_else(|| page(LocalReply::Block))
        }
        (Action::RateLimit, _) => page(LocalReply::RateLimit { seconds }),
        (Action::Challenge, _) => exchange
            .challenge_for_rule(verdict.decision().challenge.unwrap_or_default(), Protection::subject(visit, verdict)),
        _ => return None,
    })
}
