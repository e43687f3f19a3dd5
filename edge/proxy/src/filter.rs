//! What the proxy and the sidecar do with every request: score it, protect the site, log it and report it.

use std::borrow::Cow;
use std::cell::{RefCell, RefMut};
use std::io;
use std::net::IpAddr;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use bytes::Bytes;
use hyper::{Response, StatusCode};
use thread_local::ThreadLocal;
use whorl_client::Reporter;
use whorl_networks::{Location, Locator};
use whorl_protect::{Answer, Content, Mitigation, Protection, Report, Subject, Visit};
use whorl_schemas::{Connection, Event, Level, ProtectMode, Request, Sources, Timestamp};
use whorl_scorer::{Action, Attack, PendingLimits, Scorer, Verdict};

use crate::arrival::Arrival;
use crate::challenge::{Exchange, Front};
use crate::inspection::Inspectors;
use crate::pages::{self, LocalReply, RequestId};
use crate::token::Signer;
use crate::upstream_headers::UpstreamHeaders;
use crate::{Forwarding, beacon, metrics, rule_replies};

const DNS_POLL: Duration = Duration::from_millis(5);
/// With these, a report stays far below what a hub takes.
const MAX_WARNINGS: usize = 20;
const MAX_WARNING_CHARS: usize = 600;

pub struct FilterConfig {
    pub name: String,
    /// Filters with the same one honour each other's passes.
    pub secret: String,
    pub reporter: Option<Reporter>,
    pub locator: Locator,
    pub forwarding: Forwarding,
}

pub struct Filter {
    scorer: Mutex<Scorer>,
    scorers: ThreadLocal<RefCell<Scorer>>,
    inspectors: Inspectors,
    protection: Mutex<Protection>,
    signer: Signer,
    reporter: Option<Reporter>,
    name: String,
    locator: Locator,
    pub(crate) forwarding: Forwarding,
    /// What the proxy or the sidecar cannot know of some clients.
    front_lacks: Mutex<Sources>,
    warnings: Mutex<Vec<String>>,
}

/// A request that may pass with its headers for the origin, or the edge's own reply.
pub(crate) type Judged<'a> = Result<(RequestContext<'a>, UpstreamHeaders), Response<Bytes>>;

/// A request that may go to the origin. It is counted when this is dropped, so a client that hangs up still counts.
pub(crate) struct RequestContext<'a> {
    pub(crate) id: RequestId,
    pub(crate) wants_beacon: bool,
    filter: &'a Filter,
    pending_limits: PendingLimits,
    event: Option<Event<'a>>,
    visit: Option<Visit>,
    answer: Answer,
    sent: Option<Instant>,
}

impl Filter {
    pub fn new(scorer: Scorer, protection: Protection, config: FilterConfig) -> io::Result<Self> {
        let FilterConfig { name, secret, reporter, locator, forwarding } = config;
        let signer = Signer::new(&secret);
        Ok(Self {
            inspectors: Inspectors::start(&scorer)?,
            scorer: scorer.into(),
            scorers: ThreadLocal::new(),
            protection: protection.into(),
            signer,
            reporter,
            name,
            locator,
            forwarding,
            front_lacks: Mutex::default(),
            warnings: Mutex::default(),
        })
    }

    /// What it has no source for, with some requests or with all. With `ip`, for clients in that address's family.
    pub fn lacking(&self, ip: Option<IpAddr>) -> Sources {
        *lock(&self.front_lacks) | self.locator.databases().lacking(ip)
    }

    pub(crate) fn set_front_lacks(&self, lacking: Sources) {
        *lock(&self.front_lacks) = lacking;
    }

    /// They go into its reports.
    pub fn set_warnings(&self, warnings: Vec<String>) {
        let shortened = warnings.iter().take(MAX_WARNINGS).map(|it| it.chars().take(MAX_WARNING_CHARS).collect());
        *lock(&self.warnings) = shortened.collect();
    }

    pub fn protection(&self) -> MutexGuard<'_, Protection> {
        lock(&self.protection)
    }

    /// What protection has seen and done.
    pub fn report(&self) -> Report {
        let mut report = self.protection().report(&self.name, &self.scorer(), Timestamp::now());
        report.secret_id = self.signer.id();
        report.warnings = lock(&self.warnings).clone();
        report
    }

    fn scorer(&self) -> RefMut<'_, Scorer> {
        self.scorers.get_or(|| lock(&self.scorer).clone().into()).borrow_mut()
    }

    /// Returns at once, unless the agent names a bot that DNS has yet to verify.
    pub(crate) async fn wait_for_dns(&self, request: &Request<'_>, patience: Duration) {
        let mut waited = Duration::ZERO;
        while waited < patience && self.scorer().awaits_dns(request) {
            let began = Instant::now();
            Box::pin(tokio::time::sleep(DNS_POLL)).await;
            waited += began.elapsed();
        }
    }

    /// The attack scores of a request with this start of a body.
    pub(crate) async fn inspect<'a>(&self, request: &Request<'a>, body: Option<&'a [u8]>) -> Attack {
        let with_body = || {
            let mut request = *request;
            request.body = body;
            request
        };
        if let Some(attack) = self.inspect_here(&with_body()) {
            return attack;
        }
        let elsewhere = Box::pin(async { self.inspectors.inspect(&with_body()).await });
        elsewhere.await.unwrap_or_else(|| self.scorer().inspect(&with_body()))
    }

    /// The edge's own reply, if that is certain whatever the body holds. Otherwise the request is not counted yet.
    pub(crate) fn on_head(&self, request: &Request<'_>, front: Front) -> Option<Response<Bytes>> {
        let attack = self.inspect_here(request).unwrap_or_default();
        self.judge(request, None, front, |scorer, request| scorer.score_if_refused(request, attack))?.err()
    }

    /// Lets the request pass with headers for the origin, or gives the edge's own reply.
    pub(crate) fn on_request<'a>(
        &'a self,
        request: &Request<'a>,
        body: Option<&[u8]>,
        attack: Attack,
        front: Front,
    ) -> Judged<'a> {
        let judged =
            self.judge(request, body, front, |scorer, request| Some(scorer.score_inspected(request, None, attack)));
        judged.expect("it was given a verdict")
    }

    /// The reply to a solution, or else a challenge, for a request that has been scored and counted elsewhere.
    pub(crate) fn challenge_again(&self, request: &Request<'_>, front: Front) -> Response<Bytes> {
        let exchange = self.exchange(request, front);
        self.answer_own(&exchange).unwrap_or_else(|| exchange.challenge(Some(Level::Proof), Subject(0)))
    }

    fn inspect_here(&self, request: &Request<'_>) -> Option<Attack> {
        self.inspectors.try_here(request, || self.scorer().inspect(request))
    }

    fn exchange<'a>(&'a self, request: &'a Request<'a>, front: Front) -> Exchange<'a> {
        Exchange { signer: &self.signer, request, front, id: RequestId::new(), now: Timestamp::now() }
    }

    /// The beacon and solutions are Whorl's own requests, which are neither scored nor reported.
    fn answer_own(&self, exchange: &Exchange<'_>) -> Option<Response<Bytes>> {
        if exchange.request.path == Some(beacon::PATH) {
            self.protection().beacon(&beacon::page_of(exchange.request), exchange.now);
            return Some(pages::empty(StatusCode::NO_CONTENT, "beacon", exchange.id));
        }
        let (reply, passed) = exchange.take_solution()?;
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
        front: Front,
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

        let mut scorer = self.scorer();
        let mut verdict = score(&mut scorer, &request)?;
        let (mitigation, mode) = {
            let mut protection = self.protection();
            (protection.decide(&mut visit, &request, &mut verdict), protection.mode_for(&verdict))
        };
        record(&request, &verdict, mitigation, id);
        let subject = || Protection::subject(&visit, &verdict);
        let seconds = verdict.retry_after_seconds().unwrap_or(1);
        let reply = match (verdict.action(), mitigation) {
            (_, Mitigation::Challenge(level)) => Some(exchange.challenge(Some(level), subject())),
            (_, Mitigation::Queue) => Some(exchange.challenge(None, subject())),
            (_, Mitigation::Ration) => Some(LocalReply::Ration { seconds }.page(id)),
            (_, Mitigation::Throttle) => Some(LocalReply::Throttle { seconds }.page(id)),
            (Action::Block, _) => {
                rule_replies::reply(&verdict, &request, id).or_else(|| Some(LocalReply::Block.page(id)))
            }
            (Action::RateLimit, _) => Some(LocalReply::RateLimit { seconds }.page(id)),
            (Action::Challenge, _) => {
                Some(exchange.challenge(Some(verdict.decision().challenge.unwrap_or_default().level), subject()))
            }
            _ => None,
        };
        let context = RequestContext {
            id,
            wants_beacon: mode != ProtectMode::Off,
            filter: self,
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
        let mut event = Event::new(request.fingerprint());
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
        event.sample_weight = reporter.sample_weight(event.ja4, verdict.action() != Action::Allow, now);
        if event.sample_weight > 0 || verdict.action().is_refusal() {
            event.request_id = Some(id.to_string().into());
            verdict.record_in(&mut event);
        }
        Some(event)
    }
}

impl RequestContext<'_> {
    pub(crate) fn start_timing(&mut self) {
        self.sent = Some(Instant::now());
    }

    pub(crate) fn answered(&mut self, status: StatusCode, content: Content, cacheable: Option<bool>) {
        self.answer.status = Some(status.as_u16());
        self.answer.content = content;
        self.count_status(status);
        if let Some(event) = &mut self.event {
            // Where the origin does not say, caches keep assets and no pages. Leaving those out would skew the share.
            let by_custom = || status.as_u16() < 400 && Request::from(&*event).is_for_static_resource();
            event.cacheable = Some(cacheable.unwrap_or_else(by_custom));
        }
    }

    /// An origin that refuses connections is down, which no challenge helps. One that is silent shows by its time.
    pub(crate) fn failed(&mut self, status: StatusCode) {
        self.count_status(status);
    }

    fn count_status(&mut self, status: StatusCode) {
        self.pending_limits.count(status.as_u16());
        if let Some(event) = &mut self.event {
            event.status = Some(status.as_u16());
            event.origin_ms = self.sent.map(|sent| (sent.elapsed().as_secs_f32() * 1000.0).round() as u32);
        }
    }
}

impl Drop for RequestContext<'_> {
    fn drop(&mut self) {
        if let Some(visit) = self.visit.take() {
            self.answer.time = self.sent.map(|sent| sent.elapsed());
            self.filter.protection().answered(visit, self.answer, Timestamp::now());
        }
        if let Some((reporter, event)) = self.filter.reporter.as_ref().zip(self.event.as_mut()) {
            reporter.report(event);
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) fn text(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode_without_bom_handling(bytes).0
}

fn record(request: &Request<'_>, verdict: &Verdict<'_>, mitigation: Mitigation, id: RequestId) {
    metrics::count_request(verdict.action_name());
    let Some(rule) = verdict.rule() else { return };
    metrics::RULES.with_label_values(&[rule]).inc();
    // A raid is logged as a whole, or its thousands of requests would bury everything else.
    let is_swarms = mitigation != Mitigation::Forward && !tracing::enabled!(tracing::Level::DEBUG);
    if verdict.action() != Action::Allow && !is_swarms {
        let short = |text: Option<&'_ str>| text.map(|text| text[..text.floor_char_boundary(300)].to_owned());
        tracing::info!(
            request_id = %id,
            rule,
            ip = request.ip.map(tracing::field::display),
            ja4 = request.ja4.map(tracing::field::display),
            score = verdict.score(),
            method = short(request.method),
            host = short(request.host),
            path = short(request.path),
            "{}{}",
            if verdict.withheld().is_some() { "would " } else { "" },
            verdict.decided_name(),
        );
    }
}
