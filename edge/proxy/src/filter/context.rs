//! What is kept of a request while the origin answers it.

use std::fmt::Display;
use std::time::Instant;

use hyper::StatusCode;
use whorl_protect::{Answer, Content, Visit};
use whorl_schemas::{Event, Request, Timestamp};
use whorl_scorer::PendingLimits;

use super::Filter;
use crate::access_log::Entry;
use crate::pages::RequestId;

/// A request that may go to the origin. It is counted when this is dropped, so a client that hangs up still counts.
pub(crate) struct RequestContext<'a> {
    pub(crate) id: RequestId,
    pub(crate) wants_beacon: bool,
    pub(super) filter: &'a Filter,
    pub(super) entry: Option<&'a Entry<'a>>,
    pub(super) pending_limits: PendingLimits,
    pub(super) event: Option<Event<'a>>,
    pub(super) visit: Option<Visit>,
    pub(super) answer: Answer,
    pub(super) sent: Option<Instant>,
}

impl RequestContext<'_> {
    pub(crate) fn start_timing(&mut self) {
        self.sent = Some(Instant::now());
    }

    /// Tells the access log which origin is tried. The last one stands.
    pub(crate) fn set_origin(&self, address: &dyn Display) {
        if let Some(entry) = self.entry {
            entry.tried(address);
        }
    }

    pub(crate) fn answered(&mut self, status: StatusCode, content: Content, cacheable: Option<bool>) {
        self.answer.status = Some(status.as_u16());
        self.answer.content = content;
        self.count_status(status);
        // Where the origin does not say, caches keep assets and no pages. Leaving those out would skew the share.
        let is_cacheable = |request: &Request<'_>| {
            cacheable.unwrap_or_else(|| status.as_u16() < 400 && request.is_for_static_resource())
        };
        if let Some(event) = &mut self.event {
            event.cacheable = Some(is_cacheable(&Request::from(&*event)));
        }
        if let Some(entry) = self.entry {
            entry.set_cacheable(is_cacheable(entry.request));
        }
    }

    /// An origin that refuses connections is down, which no challenge helps. One that is silent shows by its time.
    pub(crate) fn failed(&mut self, status: StatusCode) {
        self.count_status(status);
    }

    fn count_status(&mut self, status: StatusCode) {
        self.pending_limits.count(status.as_u16());
        if self.event.is_none() && self.entry.is_none() {
            return;
        }
        let origin_ms = self.sent.map(|sent| (sent.elapsed().as_secs_f32() * 1000.0).round() as u32);
        if let Some(event) = &mut self.event {
            event.status = Some(status.as_u16());
            event.origin_ms = origin_ms;
        }
        if let Some(entry) = self.entry {
            entry.set_origin_ms(origin_ms);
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
