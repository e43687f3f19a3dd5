//! Sets challenges, and takes their solutions.
//!
//! A challenge's page has a signed ticket, and comes back to its own URL with that and any proof as one more parameter.
//! The answer is the pass, and a redirect to the URL without it. So there is no route for a proxy to know of, and no
//! address to return to that could be forged.

use std::time::Duration;

use bytes::Bytes;
use hyper::header::{self, HeaderValue};
use hyper::{Response, StatusCode};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use whorl_protect::{ShownPass, Subject};
use whorl_rules::{Challenge, bare_host};
use whorl_schemas::{Level, Request, Timestamp};

use crate::arrival::{Arrival, Initiator};
use crate::challenge_pages::{self, Task};
use crate::cookies::{self, CLEARANCE, Scope, VISIT};
use crate::pages::{self, Audience, RequestId};
use crate::proof;
use crate::site::Front;
use crate::token::{PASS_LIFETIME, Signer, Ticket};

pub(crate) const PARAMETER: &str = "whorl_pass=";
const TICKET_LIFETIME: Duration = Duration::from_secs(600);
/// After this many in a row, passing does not help, and the page says so instead of looping.
const MAX_CHALLENGES: u8 = 3;
const NOT_IN_URLS: &AsciiSet = &CONTROLS.add(b' ');

/// One request that is to get, or that brings back, a challenge.
pub(crate) struct Exchange<'a> {
    pub(crate) signer: &'a Signer,
    pub(crate) request: &'a Request<'a>,
    pub(crate) front: Front<'a>,
    pub(crate) id: RequestId,
    pub(crate) now: Timestamp,
}

/// A challenge that has been passed.
pub(crate) struct Passed {
    pub(crate) id: u64,
    pub(crate) subject: Subject,
    pub(crate) time: Duration,
}

impl Exchange<'_> {
    pub(crate) fn scope(&self) -> Scope<'static> {
        let is_framed = matches!(self.request.header("sec-fetch-dest"), Some("iframe" | "frame"));
        Scope { is_secure: self.front.is_secure, is_framed, domain: None }
    }

    pub(crate) fn audience(&self) -> Audience<'_> {
        self.front.audience(self.request, self.id)
    }

    /// With no `level`, the page only waits for the queue.
    pub(crate) fn challenge(&self, level: Option<Level>, subject: Subject) -> Response<Bytes> {
        self.challenge_after(self.arrival(), level, subject)
    }

    /// A rule that challenges a pass which is good enough for it is a limit, and the pass has spent its allowance. So if
    /// that pass is the one just earned, it has worked, and this is no loop.
    pub(crate) fn challenge_for_rule(&self, asked: Challenge, subject: Subject) -> Response<Bytes> {
        let mut arrival = self.arrival();
        let earned = arrival.pass.and_then(|id| self.signer.pass_in(self.request, self.now).filter(|it| it.id == id));
        if earned.is_some_and(|pass| pass.level >= asked.level && self.now.since(pass.issued) < asked.lifetime) {
            arrival.challenges = 0;
        }
        self.challenge_after(arrival, Some(asked.level), subject)
    }

    fn arrival(&self) -> Arrival {
        Arrival::resumed_by(self.request, self.scope()).unwrap_or_else(|| Arrival::of(self.request))
    }

    fn challenge_after(&self, arrival: Arrival, level: Option<Level>, subject: Subject) -> Response<Bytes> {
        let audience = self.audience();
        if audience.wants_json {
            return challenge_pages::for_program(level, &audience);
        }
        let scope = self.scope();
        if arrival.challenges >= MAX_CHALLENGES && level.is_some() {
            let mut response = challenge_pages::keeps_asking(&audience);
            scope.set(response.headers_mut(), cookies::RETURN, "", Duration::ZERO);
            return response;
        }
        let is_sandboxed = match arrival.initiator {
            Initiator::CrossSite => true,
            Initiator::SameSite => !self.front.restores_headers,
            Initiator::SameOrigin | Initiator::User => false,
        };
        let ticket = Ticket {
            id: random(),
            issued_ms: self.now.as_millis(),
            level,
            subject: subject.0,
            returns: matches!(self.request.method, None | Some("GET" | "HEAD")),
            is_framed: scope.is_framed,
            visit: self.visit(scope).unwrap_or_else(random),
            arrival,
        };
        let sealed = self.signer.seal_ticket(&ticket, self.request);
        let query = self.request.query.unwrap_or_default();
        let task = Task {
            level,
            next: format!("?{query}{}{PARAMETER}{sealed}", if query.is_empty() { "" } else { "&" }),
            seed: proof::seed(&sealed),
            returns: ticket.returns,
            is_sandboxed: is_sandboxed && ticket.returns,
        };
        let mut response = task.page(&audience);
        scope.set(response.headers_mut(), VISIT, &format!("{:x}", ticket.visit), TICKET_LIFETIME);
        response
    }

    /// `None` if the request brings no solution.
    pub(crate) fn take_solution(&self) -> Option<(Response<Bytes>, Option<Passed>)> {
        let query = self.request.query?;
        let (rest, last) = query.rsplit_once('&').unwrap_or(("", query));
        let solution = last.strip_prefix(PARAMETER).filter(|_| self.request.method == Some("GET"))?;
        let mut page = *self.request;
        page.query = Some(rest);
        let Some(ticket) = self.solved_ticket(solution) else {
            // It is stale or another edge's, so the page gets a new challenge, but not for ever.
            let mut arrival = Arrival::default();
            arrival.challenges = MAX_CHALLENGES - 1;
            let earlier = Arrival::resumed_by(&page, self.scope());
            arrival.challenges += u8::from(earlier.is_some_and(|it| it.challenges >= arrival.challenges));
            return Some((self.redirect(&page, &arrival, self.scope()), None));
        };

        let scope = Scope { is_framed: ticket.is_framed, ..self.scope() };
        let host = bare_host(self.request.host.unwrap_or_default()).to_ascii_lowercase();
        let site_scope = Scope { domain: cookies::registrable_domain(&host), ..scope };
        let pass = ticket.level.map(|level| self.pass(&ticket, level));
        let Some(visit) = self.visit(scope) else {
            let cookie = pass.map(|pass| site_scope.cookie(CLEARANCE, &pass, PASS_LIFETIME));
            let next = (Initiator::of(self.request) == Initiator::SameOrigin).then(|| location(&page));
            let has_pass = cookies::passes(self.request).next().is_some();
            let page = challenge_pages::without_cookies(cookie.as_deref(), next.as_deref(), has_pass, &self.audience());
            return Some((page, None));
        };
        // Anyone can get a ticket that tells of a harmless arrival, and link to it.
        let mut arrival = if visit == ticket.visit { ticket.arrival } else { Arrival::default() };
        arrival.challenges = if pass.is_some() { arrival.challenges.saturating_add(1) } else { 0 };
        arrival.pass = pass.is_some().then_some(ticket.id);
        let mut response = match ticket.returns {
            true => self.redirect(&page, &arrival, scope),
            // A sidecar's proxy would take any 2xx for leave to pass.
            false => pages::empty(StatusCode::FORBIDDEN, "pass", self.id),
        };
        let passed = pass.map(|pass| {
            site_scope.set(response.headers_mut(), CLEARANCE, &pass, PASS_LIFETIME);
            let time = self.now.since(Timestamp::from_millis(ticket.issued_ms));
            Passed { id: ticket.id, subject: Subject(ticket.subject), time }
        });
        Some((response, passed))
    }

    fn solved_ticket(&self, solution: &str) -> Option<Ticket> {
        let (sealed, counters) = solution.split_once('.').unwrap_or((solution, ""));
        let ticket = self.signer.open_ticket(sealed, self.request)?;
        let is_fresh = self.now.since(Timestamp::from_millis(ticket.issued_ms)) < TICKET_LIFETIME;
        let is_solved = ticket.level < Some(Level::Proof) || proof::holds(&proof::seed(sealed), counters);
        (is_fresh && is_solved).then_some(ticket)
    }

    /// It dates from the ticket, so that replaying a solution makes it no younger.
    fn pass(&self, ticket: &Ticket, level: Level) -> String {
        let issued = Timestamp::from_millis(ticket.issued_ms);
        // Only a step up keeps the place in the queue. A pass that has been used up must not live on in the next.
        let lower = self.signer.pass_in(self.request, self.now).filter(|earlier| earlier.level < level);
        let since = lower.map_or(issued, |earlier| earlier.since);
        self.signer.seal_pass(ShownPass { id: ticket.id, level, issued, since }, self.request)
    }

    fn visit(&self, scope: Scope<'_>) -> Option<u64> {
        u64::from_str_radix(scope.read(self.request, VISIT)?, 16).ok()
    }

    fn redirect(&self, page: &Request<'_>, arrival: &Arrival, scope: Scope<'_>) -> Response<Bytes> {
        let mut response = pages::empty(StatusCode::FOUND, "pass", self.id);
        let location = HeaderValue::try_from(location(page)).unwrap_or(HeaderValue::from_static("/"));
        response.headers_mut().insert(header::LOCATION, location);
        response.headers_mut().insert(header::REFERRER_POLICY, HeaderValue::from_static("no-referrer"));
        arrival.hand_over(page, scope, response.headers_mut());
        response
    }
}

/// A browser takes `//a` and `/\a` for another site, but `/.//a` for the path `//a` on this one.
fn location(page: &Request<'_>) -> String {
    let path = page.path.filter(|path| path.starts_with('/')).unwrap_or("/");
    let guard = if path[1..].starts_with(['/', '\\']) { "/." } else { "" };
    let query = page.query.unwrap_or_default();
    let url = format!("{guard}{path}{}{query}", if query.is_empty() { "" } else { "?" });
    utf8_percent_encode(&url, NOT_IN_URLS).to_string()
}

fn random() -> u64 {
    getrandom::u64().expect("the operating system gives random numbers")
}
