//! What the access log learns of one request as it goes.

use std::fmt::Display;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use hyper::StatusCode;
use whorl_networks::Location;
use whorl_schemas::{Event, Protocol, Request, Timestamp};
use whorl_scorer::{Action, Verdict};

use super::line::{self, Line};
use super::{AccessLog, AccessLogFormat};
use crate::pages::RequestId;

/// As nginx has it: the client left before any answer.
const CLIENT_LEFT: u16 = 499;

/// Its line is written when it is dropped, so a request that is cut off has one too.
pub(crate) struct Entry<'a> {
    pub(crate) request: &'a Request<'a>,
    log: &'a AccessLog,
    protocol: Protocol,
    edge: &'a str,
    site: Option<&'a str>,
    arrived: Timestamp,
    began: Instant,
    /// Only one task uses it. The lock lets a sidecar's tasks, which move between threads, use the same types.
    outcome: Mutex<Outcome>,
}

#[derive(Default)]
struct Outcome {
    id: Option<RequestId>,
    action: Option<&'static str>,
    rule: Option<String>,
    score: Option<u8>,
    attack_score: Option<u8>,
    heuristic: Option<bool>,
    /// In JSON, as an event has it.
    verdict: Option<String>,
    asn: Option<u32>,
    country: Option<String>,
    origin: Option<String>,
    origin_ms: Option<u32>,
    cacheable: Option<bool>,
    error: Option<&'static str>,
    status: Option<StatusCode>,
    bytes: u64,
    is_whole: bool,
}

impl<'a> Entry<'a> {
    pub(crate) fn new(
        log: &'a AccessLog,
        request: &'a Request<'a>,
        protocol: Protocol,
        edge: &'a str,
        site: Option<&'a str>,
    ) -> Self {
        log.open_entry();
        let arrived = Timestamp::now();
        Self { request, log, protocol, edge, site, arrived, began: Instant::now(), outcome: Mutex::default() }
    }

    pub(crate) fn judged(&self, id: RequestId, verdict: &Verdict<'_>, location: Option<&Location<'_>>) {
        let mut outcome = self.outcome();
        outcome.id = Some(id);
        outcome.action = Some(verdict.action_name());
        outcome.rule = verdict.rule().map(Into::into);
        outcome.score = verdict.score();
        outcome.attack_score = Some(verdict.attack().score());
        outcome.heuristic = Some(verdict.is_by_heuristics());
        outcome.asn = location.and_then(|location| location.asn);
        outcome.country = location.and_then(|location| location.country).map(Into::into);
        // A line of text is for people, and a hub needs the whole verdict only to show why a rule acted.
        if self.log.0.config.format == AccessLogFormat::Json || verdict.action() != Action::Allow {
            let mut event = Event::without_ja4(None);
            // That leaves the model's features out.
            event.sample_weight = 0;
            verdict.record_in(&mut event);
            outcome.verdict = event.verdict.map(Into::into);
        }
    }

    /// For one of Whorl's own requests, which has no verdict.
    pub(crate) fn answered_own(&self, id: RequestId, action: &'static str) {
        let mut outcome = self.outcome();
        outcome.id = Some(id);
        outcome.action = Some(action);
    }

    pub(crate) fn failed(&self, id: RequestId, cause: &'static str) {
        let mut outcome = self.outcome();
        outcome.id = Some(id);
        outcome.error = Some(cause);
    }

    pub(crate) fn tried(&self, origin: &dyn Display) {
        self.outcome().origin = Some(origin.to_string());
    }

    pub(crate) fn set_origin_ms(&self, millis: Option<u32>) {
        self.outcome().origin_ms = millis;
    }

    pub(crate) fn set_cacheable(&self, is_cacheable: bool) {
        self.outcome().cacheable = Some(is_cacheable);
    }

    pub(crate) fn started(&self, status: StatusCode) {
        self.outcome().status = Some(status);
    }

    pub(crate) fn sent(&self, bytes: usize, is_last: bool) {
        let mut outcome = self.outcome();
        outcome.bytes += bytes as u64;
        outcome.is_whole = is_last;
    }

    fn outcome(&self) -> MutexGuard<'_, Outcome> {
        self.outcome.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Entry<'_> {
    fn drop(&mut self) {
        let config = &self.log.0.config;
        let request = self.request;
        let outcome = self.outcome();
        let is_without_ja4 = request.ja4.is_none() && request.headers.is_some();
        let line = Line {
            ts: self.arrived,
            ip: request.ip.map(|ip| config.anonymize.map_or(ip, |anonymize| anonymize(ip))),
            method: request.method.map(line::shortened),
            host: request.host.map(line::shortened),
            path: request.path.map(line::shortened),
            query: request.query.map(line::without_solution),
            protocol: request.protocol,
            peer_protocol: self.protocol,
            status: outcome.status.map_or(CLIENT_LEFT, |status| status.as_u16()),
            bytes: outcome.bytes,
            duration_ms: self.began.elapsed().as_micros() as f64 / 1000.0,
            action: outcome.action.unwrap_or("error"),
            rule: outcome.rule.as_deref(),
            score: outcome.score,
            attack_score: outcome.attack_score,
            request_id: outcome.id.unwrap_or_else(RequestId::new).to_string(),
            ja4: request.ja4,
            header_order: is_without_ja4.then(|| request.fingerprint().header_order().to_string()),
            ua: request.ua.map(line::shortened),
            referer: request.referer_text().map(line::without_solution),
            site: self.site,
            edge: self.edge,
            origin: outcome.origin.as_deref(),
            origin_ms: outcome.origin_ms,
            error: outcome.error.or((!outcome.is_whole).then_some("cut_off")),
            cacheable: outcome.cacheable,
            heuristic: outcome.heuristic,
            asn: outcome.asn,
            country: outcome.country.as_deref(),
            verdict: outcome.verdict.as_deref(),
        };
        let text = match config.format {
            AccessLogFormat::Json => line.to_json(),
            AccessLogFormat::Combined => line.to_combined(),
        };
        self.log.close_entry(text.as_bytes());
    }
}
