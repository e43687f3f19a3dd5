//! What the proxy and the sidecar do with every request: score it, log it and report it.

use std::borrow::Cow;
use std::cell::RefCell;
use std::sync::{Mutex, PoisonError};

use hyper::{HeaderMap, StatusCode};
use smallvec::SmallVec;
use thread_local::ThreadLocal;
use whorl_client::Reporter;
use whorl_schemas::{Event, Request, Timestamp};
use whorl_scorer::{Action, Awaiting, Scorer, Verdict};

use crate::challenge::Challenge;
use crate::metrics;
use crate::notes::Notes;
use crate::pages::{Refusal, RequestId};

pub struct Gate {
    scorer: Mutex<Scorer>,
    scorers: ThreadLocal<RefCell<Scorer>>,
    pub(crate) challenge: Challenge,
    reporter: Option<Reporter>,
    name: String,
}

/// A request that has been judged. Its event is sent when this is dropped, so a client that hangs up still counts.
pub(crate) struct Case<'a> {
    pub(crate) id: RequestId,
    pub(crate) ruling: Result<Notes, Refusal>,
    awaiting: Awaiting,
    report: Option<(&'a Reporter, Event<'static>)>,
}

impl Gate {
    /// Without a `secret`, only this process honours the challenges that it sets.
    pub fn new(scorer: Scorer, name: String, secret: Option<&str>, reporter: Option<Reporter>) -> Self {
        Self { scorer: scorer.into(), scorers: ThreadLocal::new(), challenge: Challenge::new(secret), reporter, name }
    }

    /// Fills in the request's time, agent and headers.
    pub(crate) fn judge(&self, request: Request<'_>, headers: &HeaderMap) -> Case<'_> {
        let values: SmallVec<[Cow<'_, str>; 32]> = headers.iter().map(|(_, value)| text(value.as_bytes())).collect();
        let pairs: SmallVec<[(&str, &str); 32]> =
            headers.iter().zip(&values).map(|((name, _), value)| (name.as_str(), &**value)).collect();
        let (mut request, now, id) = (request, Timestamp::now(), RequestId::new());
        (request.ts, request.headers) = (Some(now), Some(&pairs[..]));
        request.ua = Some(request.header("user-agent").unwrap_or_default());
        request.solved_challenge = self.challenge.is_solved(&request, now);

        let scorer = self.scorers.get_or(|| self.scorer.lock().unwrap_or_else(PoisonError::into_inner).clone().into());
        let mut scorer = scorer.borrow_mut();
        let verdict = scorer.score(&request);
        record(&request, &verdict, id);
        let ruling = match verdict.action() {
            Action::Block => Err(Refusal::Block),
            Action::RateLimit => Err(Refusal::RateLimit { seconds: verdict.retry_after_seconds().unwrap_or(1) }),
            Action::Challenge => Err(Refusal::Challenge { ticket: self.challenge.ticket(&request, now) }),
            _ => Ok(Notes::new(&request, &verdict, id)),
        };
        let report = self.reporter.as_ref().and_then(|reporter| Some((reporter, self.event(&request, &verdict, id)?)));
        Case { id, ruling, awaiting: verdict.awaiting(&request), report }
    }

    /// A refused request has no status. With one, a rule on `error_ratio_1h` would keep itself true for ever.
    fn event(&self, request: &Request<'_>, verdict: &Verdict<'_>, id: RequestId) -> Option<Event<'static>> {
        let mut event = Event::new(request.ja4?);
        let own = |text: Option<&str>| text.map(|text| Cow::Owned(text.into()));
        (event.ts, event.ip, event.protocol) = (request.ts, request.ip, request.protocol);
        (event.ua, event.path) = (own(request.ua), own(request.path));
        (event.method, event.host) = (own(request.method), own(request.host));
        (event.edge, event.request_id) = (own(Some(&self.name)), Some(id.to_string().into()));
        verdict.record_in(&mut event);
        Some(event)
    }
}

impl Case<'_> {
    pub(crate) fn answered(&mut self, status: StatusCode, cacheable: Option<bool>) {
        self.awaiting.count(status.as_u16());
        if let Some((_, event)) = &mut self.report {
            (event.status, event.cacheable) = (Some(status.as_u16()), cacheable);
        }
    }
}

impl Drop for Case<'_> {
    fn drop(&mut self) {
        if let Some((reporter, event)) = self.report.take() {
            reporter.report(event);
        }
    }
}

pub(crate) fn text(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode_without_bom_handling(bytes).0
}

fn record(request: &Request<'_>, verdict: &Verdict<'_>, id: RequestId) {
    metrics::count_request(verdict.action());
    let Some(rule) = verdict.rule() else { return };
    metrics::RULES.with_label_values(&[rule]).inc();
    if verdict.action() != Action::Allow {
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
            verdict.withheld().unwrap_or(verdict.action()).name(),
        );
    }
}
